"""The page of `svc gui`: a view of the Python API, drawn by Gradio."""
