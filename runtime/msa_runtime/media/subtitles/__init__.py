"""SRT and WebVTT: from a file to captions as they are shown, and from those to what was said and by whom."""
