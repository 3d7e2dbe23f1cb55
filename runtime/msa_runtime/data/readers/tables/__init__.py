"""Transcripts and labels in rows: delimited text, JSON Lines and plain lines."""
