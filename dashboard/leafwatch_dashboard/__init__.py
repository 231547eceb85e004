"""The farmer's web page, its history, and notices to a phone."""
