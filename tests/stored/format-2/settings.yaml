audio: {sample_rate: 16000, hop: 128, n_fft: 512, mel_bands: 40}
content: {encoder: encoder, layer: 2}
data: {max_clip_seconds: 3, held_out_share: 0.1}
model:
  latent: 8
  speaker_channels: 4
  prior: {channels: 24, layers: 1}
  posterior: {channels: 16, layers: 1}
  flow: {channels: 8}
  decoder: {channels: 24, layers: 1, bands: 32, n_fft: 512}
discriminator: {periods: [2, 3], period_channels: [4, 8], mel_channels: [4, 8]}
train:
  max_steps: 6
  accelerator: cpu
  precision: 32
  batch_size: 4
  window_frames: 32
  segment_frames: 24
  crop_frames: 8
  waveform_crops: 2
  warmup_steps: 2
  adversarial_start: 0.5
