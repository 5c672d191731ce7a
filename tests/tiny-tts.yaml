# The tts-vits preset, shrunk until a step takes milliseconds. It stands in for tts, whose shape this changes.
extends: tts
text: {symbols: characters}
audio: {sample_rate: 8000, hop: 128, n_fft: 256, mel_bands: 32}
data: {max_clip_seconds: 3, held_out_share: 0.1}
model:
  latent: 8
  speaker_channels: 4
  prior: {channels: 16, layers: 1, feed_forward_channels: 24, duration_channels: 8, duration_couplings: 2}
  posterior: {channels: 24, layers: 1}
  flow: {couplings: 2, channels: 8, layers: 1}
  decoder: {channels: 16, upsample_rates: [16, 8], upsample_kernels: [16, 8], block_kernels: [3], block_dilations: [[1]]}
discriminator: {periods: [2], period_channels: [4, 8], mel_channels: [4]}
fine_tuning: {rebuild_steps: 8, hold_steps: 2}
train: {max_steps: 6, accelerator: cpu, precision: 32, batch_size: 4, segment_frames: 12, crop_frames: 8, warmup_steps: 2}
