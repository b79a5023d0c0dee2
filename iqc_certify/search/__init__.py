"""Which LMI to try, and which witness."""
