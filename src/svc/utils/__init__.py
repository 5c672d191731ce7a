"""Plumbing that knows nothing of voices."""
