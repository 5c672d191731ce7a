# This run's settings. Edit them to change how it resumes; `svc init` explains each.
version: 1
extends: null
audio:
  sample_rate: 8000
  hop: 128
  n_fft: 256
  mel_bands: 32
  window: null
  mel_low_hz: 0
  mel_high_hz: null
content:
  encoder: facebook/wav2vec2-base-960h
  layer: 8
  centring: 1.0
  projection: false
analysis:
  convention: svc
  tracker: builtin
data:
  max_clip_seconds: 3.0
  held_out_share: 0.1
  alignments: null
model:
  latent: 4
  speaker_channels: 4
  loudness_frames: 1
  prior:
    kind: aligned-text
    channels: 8
    layers: 1
    frame_layers: 1
    dropout: 0.2
  posterior:
    kind: convnext
    channels: 8
    layers: 1
  flow:
    kind: wavenet
    couplings: 2
    channels: 4
    layers: 2
    dilation: 2
  decoder:
    kind: source-filter
    channels: 8
    layers: 1
    bands: 16
    n_fft: 256
discriminator:
  kind: light
  periods:
  - 2
  period_channels:
  - 4
  - 8
  mel_channels:
  - 4
loss:
  mel: 45.0
  flatness: 10.0
  detail: 10.0
  kl: 0.15
  adversarial: 2.0
  feature_matching: 2.0
  pitch: 1
  subband: 1
  duration: 1.0
  contour: 1.0
train:
  max_minutes: null
  max_steps: 6
  seed: 0
  accelerator: cpu
  devices: 1
  precision: '32'
  batch_size: 4
  accumulate: 1
  window_frames: 64
  segment_frames: 12
  quieter_db: 0.0
  learning_rate: 0.002
  final_learning_rate: 4.0e-05
  warmup_steps: 2
  betas:
  - 0.8
  - 0.99
  weight_decay: 0.01
  clip_norm: 100.0
  adversarial_start: 0.3
  waveform_crops: 4
  crop_frames: 8
  save_minutes: 2.0
  keep_checkpoints: 3
  init_from: null
infer:
  noise_scale: 0.3
  duration_noise: 0.5
  speed: 1.0
  sentence_pause: 0.2
ipu:
  target: hardware
  device_iterations: 1
  split_networks: true
  pipeline: false
  optimizer_on_chip: false
  loss_scale: 64.0
  clip_norm: null
  scratch_share: null
  executable_cache: auto
text:
  symbols: characters
  language: null
fine_tuning:
  rebuild_steps: 1000
  hold_steps: 0
  prior: 1
  durations: 1
  flow: 1
  decoder: 1
