"""Piper's voices: NAME.onnx beside NAME.onnx.json."""
