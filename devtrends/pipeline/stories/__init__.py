"""Joins changed entries into stories, and derives all that is shown of them."""
