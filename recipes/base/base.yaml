# The base model's first stage: sing-fast's networks, trained from nothing on many speakers (docs/base-model.md).
version: 1
extends: sing-small

train:
  max_steps: 12500
  devices: 2
  learning_rate: 2.5e-3
  warmup_steps: 100
  adversarial_start: 0.4
  save_minutes: 5

data:
  held_out_share: 0
  disguises: 2
  separate: false

content:
  centring: 0

loss:
  envelope: 15
  extension: 20

model:
  latent: 32
  speaker_channels: 64
  expression: true
  prior: {channels: 256, layers: 4, content_layers: 5, modulated: true, dropout: 0.1}
  posterior: {detail: true}
  decoder:
    channels: 256
    layers: 4
    modulated: true
    subframes: 2
    breath_depth: 0.7
    noise_bands: 32
    shared_filter: true
