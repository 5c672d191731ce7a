"""A score as a source of features: a reader says the words, and they are stretched to the notes."""
