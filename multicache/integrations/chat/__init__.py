"""What every front end shares: how a chat is looked up, and which answers are kept."""
