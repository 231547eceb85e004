"""The `leafwatch` command."""
