"""The equation language and the catalogue."""
