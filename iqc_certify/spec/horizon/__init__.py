"""Posing a bound after N steps of a method."""
