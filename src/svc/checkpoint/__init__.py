"""Our model file, and run folders."""
