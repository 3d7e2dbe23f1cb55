"""`msa-run serve`: a bundle behind an HTTP endpoint. It needs the `serve` extra."""
