"""From what a user states, in Python, a file or a command, to an exact problem."""
