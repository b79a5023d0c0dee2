"""The search for a proof."""
