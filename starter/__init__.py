"""Rebuilding the starter from its data, and measuring it. docs/starter.md describes the recipe."""
