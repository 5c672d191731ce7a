"""Priors: (content, controls, speaker, mask) to a `Gaussian` for each frame.

Those for text are `TextPrior`s instead. Each is built from `Sizes` and its config section.
"""
