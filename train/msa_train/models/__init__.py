"""A file for each model, and the parts that they share. `registry.py` names them."""
