"""Bounds that hold for every k and tend to zero like a power of it."""
