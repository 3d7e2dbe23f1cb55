"""Who is speaking, from channels and tracks that differ or from an RTTM file."""
