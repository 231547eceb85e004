"""Turns a frame into a diagnosis."""
