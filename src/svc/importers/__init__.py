"""Opens models of every format. Other programs' key names go no further than this package."""
