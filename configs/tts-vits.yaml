# tts-vits: text to speech, with the architecture of a Piper medium voice. It finds its own alignments.
#
# It starts from a Piper voice, and trains all of it. From scratch it needs hours of speech and a GPU (docs/speech.md).
# It stands in for tts wherever there is no reader or no base model to start from, and svc then says so.
# Settings that are left out are those of sing-small. `svc init` explains them.
version: 1
extends: sing-small

text:
  symbols: espeak         # espeak-ng's phonemes, or characters
  language: null          # such as de or en-gb; null for the starting voice's language, or else en-us
  day_first: null         # whether 03/04/2026 is in April; null to say such a date as it is written

train:
  max_minutes: 45
  init_from: svc:piper    # the usual Piper voice of text.language; or another voice, or null for none
  save_minutes: 5
  batch_size: 2           # whole utterances; on a GPU, 16 to 32
  segment_frames: 64      # how much of each is decoded to audio; there are 86 frames in a second
  quieter_db: 0
  learning_rate: 1e-3
  final_learning_rate: 2e-5
  clip_norm: 500
  adversarial_start: 0
  crop_frames: 40

fine_tuning:
  rebuild_steps: 800      # steps to train the parts that a Piper voice lacks; at most 15% of max_minutes
  hold_steps: 30          # steps in which only the new parts and the discriminators are trained
  prior: 0.05             # each pretrained part's fraction of the learning rate
  durations: 0.3
  flow: 0.25
  decoder: 0.5

infer:
  noise_scale: 0.333      # random variation in the sound; more of it slurs a voice trained on minutes of speech
  duration_noise: 0.333   # and in the rhythm
  speed: 0.85             # a low duration_noise makes speech faster, and this makes up for it
  sentence_pause: 0.2     # seconds

data:
  max_clip_seconds: 20    # longer recordings with a transcript are skipped, since it cannot be split
  listener: openai/whisper-small   # transcribes the recordings that have none; a hub name or a folder

loss:
  kl: 0.6
  adversarial: 2
  feature_matching: 2
  duration: 1
  contour: 10             # the pitch that is predicted from the latent, for the guided decoder

# The rest defines the model's architecture. Change it, and the voice trains from nothing.
# A voice that is named with --init-from brings its own instead.

audio:
  sample_rate: 22050
  hop: 256
  n_fft: 1024

model:                    # docs/config.md lists each kind's settings
  latent: 192
  speaker_channels: 64
  prior:
    kind: text
  posterior:
    channels: 256
    layers: 4
  flow:
    kind: wavenet
  decoder:
    kind: hifi-gan
    harmonics: false
    guided: true          # adds sine waves at the pitch, even to a starting voice; false keeps Piper's decoder
    channels: 256
    upsample_rates: [8, 8, 4]
    upsample_kernels: [16, 16, 8]
    block_kernels: [3, 5, 7]
    block_dilations: [[1, 2], [2, 6], [3, 12]]
    block_depth: 1

discriminator:
  periods: [2, 3, 5]
  mel_channels: [16, 32, 32]
