"""The documents of bounds that hold for every k."""
