"""Scores a voice, and shows the result on a page."""
