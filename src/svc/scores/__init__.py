"""Reads notes and lyrics from scores, and works out which syllable each note sings."""
