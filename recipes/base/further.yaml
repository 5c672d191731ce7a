# A later stage: goes on from the weights in the package, with all of their parts (docs/base-model.md).
version: 1
extends: sing-patient

train:
  init_from: svc:base-2
  max_steps: 18000
  devices: 2
  learning_rate: 2e-3
  warmup_steps: 100
  adversarial_start: 0.3
  save_minutes: 5

fine_tuning: {speakers: 3, content: 1}

data:
  held_out_share: 0
  disguises: 2
  separate: false

model:
  prior: {dropout: 0.1}
