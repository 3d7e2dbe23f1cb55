"""One web page with no scripts or outside resources: a summary, charts, and the transcript with its explanation."""
