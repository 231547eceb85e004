"""Gets messages to the broker, whatever the link does."""
