"""Search: what the index holds, the language that asks it, and what a result shows."""
