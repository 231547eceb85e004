"""Reads a model file and runs its classifiers."""
