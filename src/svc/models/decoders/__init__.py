"""Decoders: (latent, controls, speaker, mask, noise) to a waveform, `[batch, frames * hop]`.

Each is built from `Sizes` and its config section.
`noise` is standard normal, `[batch, frames * hop]`. It is an argument so that overlapping chunks can share it.
"""
