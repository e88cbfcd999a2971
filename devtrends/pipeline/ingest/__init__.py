"""Stores each raw payload, then turns it into mentions, entries and snapshots."""
