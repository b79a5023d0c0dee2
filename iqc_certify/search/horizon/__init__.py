"""The search for a bound after N steps, and for an example that meets it."""
