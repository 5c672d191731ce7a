# tts: text to speech that Piper can run, in minutes on a CPU.
#
# It is a sing-fast voice, with the text half of a Piper voice in front as its reader (docs/speech.md).
# Settings that are left out are those of sing-patient and sing-fast. `svc init` explains them.
version: 1
extends: sing-patient

text:
  language: null          # such as de or en-gb; null for the reader's language, or else en-us
  day_first: null         # whether 03/04/2026 is in April; null to say such a date as it is written

reader:
  voice: svc:piper        # the usual Piper voice of text.language; or another's name or file
  steps: 1000             # to join it to the voice, before training; at most 30% of train.max_minutes

infer:
  noise_scale: 0.3        # random variation in the sound
  duration_noise: 0.333   # and in the rhythm
  speed: 1                # 1 is the pace of the recordings
  sentence_pause: 0.2     # seconds

data:
  max_clip_seconds: 20    # longer recordings with a transcript are skipped, since it cannot be split
  listener: openai/whisper-small   # transcribes the recordings that have none; a hub name or a folder
