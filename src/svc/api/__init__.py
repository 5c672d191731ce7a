"""Whole jobs, on files or arrays: what `import svc` offers, and the command line calls."""
