"""Sound that is still being made: where it comes from, and how its sentences are found as they end."""
