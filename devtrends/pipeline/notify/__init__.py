"""Tells the operator."""
