"""Speaks a text: its blocks become lines, a reader says them, a voice may convert that, and all is laid out in time."""
