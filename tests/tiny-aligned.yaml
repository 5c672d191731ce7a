# The tts-aligned preset, shrunk until a step takes milliseconds.
extends: tts-aligned
text: {symbols: characters}
audio: {sample_rate: 8000, hop: 128, n_fft: 256, mel_bands: 32}
data: {max_clip_seconds: 3, held_out_share: 0.1}
model:
  latent: 4
  speaker_channels: 4
  loudness_frames: 1
  prior: {channels: 32, layers: 1, frame_layers: 1, dropout: 0.2}
  posterior: {channels: 16, layers: 1}
  flow: {channels: 4, layers: 2}
  decoder: {channels: 16, layers: 1, bands: 16, n_fft: 256}
discriminator: {periods: [2], period_channels: [4, 8], mel_channels: [4]}
train: {max_steps: 6, accelerator: cpu, precision: 32, batch_size: 4, segment_frames: 12, crop_frames: 8, warmup_steps: 2}
