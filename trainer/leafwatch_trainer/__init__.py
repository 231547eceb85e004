"""Data sets, fitting and evaluation, on the workstation."""
