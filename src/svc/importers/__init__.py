"""Other programs' files, to and from ours. Their key names go no further than this package."""
