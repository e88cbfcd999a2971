"""Asks the outside: polls the sources that are due, and fetches their entries' pages."""
