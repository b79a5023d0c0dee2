"""The design of a method for the least bound after N steps."""
