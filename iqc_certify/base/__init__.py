"""Errors and files, which every layer uses. No mathematics."""
