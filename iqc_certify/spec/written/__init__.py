"""A whole run, written in Python as on paper."""
