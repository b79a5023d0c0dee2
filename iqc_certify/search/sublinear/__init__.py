"""The search for a bound that holds for every k."""
