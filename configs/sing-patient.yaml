# sing-patient: the sing-fast voice, trained for about three times as long. It sounds a little more natural.
#
# Settings that are left out are those of sing-fast. `svc init` explains them.
version: 1
extends: sing-fast

train:
  batch_size: 8
  warmup_steps: 20
  adversarial_start: 0.3
  waveform_start: 0       # every step makes audio, and there are more of them

loss:
  kl: 0.15
  adversarial: 4
  feature_matching: 4
