"""Text to the symbols that a voice speaks. Training and synthesis share all of it. No torch."""
