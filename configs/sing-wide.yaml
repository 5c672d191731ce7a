# sing-wide: sing-fast with wider networks, for a run of hours or a GPU. On a CPU a step takes about twice as long.
#
# Settings that are left out are those of sing-fast, which `svc init` explains.
version: 1
extends: sing-fast

train:
  max_minutes: 120

model:
  prior:
    channels: 320
    layers: 4
  decoder:
    channels: 320
    layers: 4

discriminator:
  mel_channels: [48, 96, 192, 192]
