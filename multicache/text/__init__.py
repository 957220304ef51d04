"""Text: the word guard, the judges and FAQ files."""
