"""Utterances, and all that is done to them before a graph sees them."""
