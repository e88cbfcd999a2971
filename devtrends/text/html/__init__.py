"""HTML from outside, as plain text."""
