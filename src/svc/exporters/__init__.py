"""Voices as ONNX graphs, and the check that any export must pass."""
