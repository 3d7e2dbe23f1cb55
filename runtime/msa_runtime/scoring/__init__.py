"""From utterances to scores, and from scores to explanations, metrics and records."""
