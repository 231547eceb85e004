"""The long-running service: its settings and its loop."""
