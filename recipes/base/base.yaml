# The base model: sing-fast's networks, trained from nothing on many speakers (docs/base-model.md).
version: 1
extends: sing-small

train:
  max_minutes: 46
  learning_rate: 2.5e-3
  warmup_steps: 100
  adversarial_start: 0.5

data:
  held_out_share: 0
  disguises: 1
  separate: false

loss:
  extension: 20

model:
  latent: 32
  speaker_channels: 64
  prior: {channels: 256, layers: 3, content_layers: 3, modulated: true, dropout: 0.1}
  decoder: {channels: 256, layers: 4, modulated: true, subframes: 2, breath_depth: 0.7}
