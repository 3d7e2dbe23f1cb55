"""The one loop, and what prepares a model for it."""
