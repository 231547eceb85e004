"""Everything a field unit runs."""

__version__ = "0.1.0"
