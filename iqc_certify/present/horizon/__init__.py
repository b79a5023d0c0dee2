"""A bound after N steps for a reader: its names, its proof, and the points of its example."""
