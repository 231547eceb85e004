"""Shows what in a picture spoke for its label: LIME, and the thumbnail."""
