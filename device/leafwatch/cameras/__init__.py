"""Sources of frames, one to a file."""
