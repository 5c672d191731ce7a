# sing-small: a third of sing-fast's size, which learns from nothing in a quarter of an hour on a CPU.
#
# It needs 10 to 20 minutes of recordings. Settings that are left out are sing-patient's. `svc init` explains them.
# This preset stands in for that one wherever a config cannot start from the base model, and svc then says so.
version: 1
extends: sing-patient

train:
  init_from: null
  warmup_steps: 50

fine_tuning: {speakers: 1, content: 1}

loss:
  envelope: 0
  extension: null

# The rest defines the model's architecture, and cannot change once a run has started.

content:                  # the pretrained model that extracts what is sung or said (docs/config.md)
  encoder: openai/whisper-base   # a Whisper, wav2vec2 or HuBERT model's Hugging Face name or folder
  layer: 4                # earlier layers keep more of the source's accent and timbre
  centring: 1             # how much of a recording's mean features to subtract; they are mostly singer and room

audio:
  sample_rate: 44100
  hop: 512                # samples per frame
  n_fft: 2048             # the window of the mel spectrogram
  mel_bands: 128

model:
  latent: 32              # numbers per frame that describe the sound
  speaker_channels: 16
  loudness_frames: 4      # frames each way to average loudness over; finer detail would leak the source's voice
  expression: false       # whether the networks are also given the singer's effort and breathiness
  prior:                  # predicts the latent from content, pitch and loudness
    kind: convnext        # or attention (docs/config.md)
    channels: 192
    content_layers: 0     # before the others, and the same for every speaker
    layers: 3
    modulated: false      # whether the speaker scales and shifts every layer
    dropout: 0.35
  posterior:              # computes the latent from a recording, in training only
    kind: convnext
    channels: 128
    layers: 2
  flow:
    kind: convnext
    couplings: 2
    channels: 64
    layers: 1
  decoder:                # turns the latent into audio
    kind: source-filter   # or hifi-gan, or istft (docs/config.md)
    channels: 192
    layers: 3
    modulated: false
    bands: 128            # the resolution of the filter
    subframes: 1          # filters for each frame
    breath_depth: 0       # how far breath pulses with the voice
    n_fft: 1024

discriminator:
  kind: light             # or full
  periods: [2, 3]
  period_channels: [8, 16, 32, 64]
  mel_channels: [32, 64, 128, 128]   # [] for no spectrogram discriminator
