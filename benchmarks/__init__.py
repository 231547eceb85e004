"""Measurements on real photos. Run them through make."""
