"""Where one sentence or turn ends and the next begins."""
