# tts-aligned: text to speech with durations from a forced aligner, small enough to learn from scratch on a CPU.
#
# It needs a TextGrid or JSON alignment for each recording, or Light Speed's shards (docs/speech.md).
# Settings that are left out are those of sing-small. `svc init` explains them.
version: 1
extends: sing-small

text:
  symbols: espeak         # espeak-ng's phonemes, or characters
  language: null          # such as de or en-gb; null for the starting voice's language, or else en-us
  day_first: null         # whether 03/04/2026 is in April; null to say such a date as it is written

train:
  max_minutes: 45
  batch_size: 8           # whole utterances
  segment_frames: 64      # how much of each is decoded to audio; there are 86 frames in a second
  quieter_db: 0
  learning_rate: 2e-3

infer:
  noise_scale: 0.3        # random variation in the sound
  duration_noise: 0.5     # and in the rhythm
  speed: 1
  sentence_pause: 0.2     # seconds

data:
  alignments: null        # the folder of alignments, if they are not with the recordings
  max_clip_seconds: 16    # longer recordings are skipped, since their text cannot be split

loss:
  adversarial: 2
  feature_matching: 2
  duration: 1
  contour: 1              # pitch, voicing and loudness, as predicted from the text

# The rest defines the model's architecture, and cannot change once a run has started.

audio:
  sample_rate: 22050
  hop: 256
  n_fft: 1024
  mel_bands: 100

model:                    # docs/config.md lists each kind's settings
  prior:
    kind: aligned-text
    channels: 128
  flow:
    kind: wavenet
    couplings: 2
    channels: 32
    layers: 3
    dilation: 2
  decoder:
    n_fft: 512
    bands: 96

discriminator:
  periods: [2, 3, 5]
  mel_channels: [16, 32, 32]
