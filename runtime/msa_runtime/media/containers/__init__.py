"""What a file states about its own sound and pictures, beyond what PyAV acts on."""
