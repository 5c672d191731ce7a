"""The page of `svc gui`: a server that calls the Python API, and the files in static/ that draw its state."""
