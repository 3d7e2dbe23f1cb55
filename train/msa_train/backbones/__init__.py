"""The language model under every fusion model, and its pretrained weights."""
