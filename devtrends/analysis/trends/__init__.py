"""The terms of titles, and which of them are rising."""
