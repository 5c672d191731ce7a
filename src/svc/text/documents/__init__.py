"""Reads each format of text as blocks of plain words, with the pauses and times that its markup gives them."""
