"""Which entries are one story: their clues, the links those give, and the groups the links make."""
