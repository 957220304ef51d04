"""What the stores withstand: crashes, many writers, and endless traffic."""
