"""Columns, summaries, documents and figures, from plain data. Nothing here solves."""
