"""`--ray`: `predict` and `extract` on a Ray cluster. It needs the `ray` extra."""
