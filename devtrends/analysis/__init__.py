"""Pure functions that judge stories: duplicates, topics, trends, ranking and search."""
