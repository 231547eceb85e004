"""Adds a farmer's own photos to a model, without the photos that it was trained on."""
