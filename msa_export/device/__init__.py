"""What a phone's or a browser's folder holds beside the model: the graphs for sound and faces, and their checks."""
