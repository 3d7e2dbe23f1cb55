"""Choosing and rounding each layer's int8 form."""
