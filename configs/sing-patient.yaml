# sing-patient: the sing-fast voice, trained for longer, for a slightly closer likeness.
#
# Settings that are left out are those of sing-fast. `svc init` explains them.
version: 1
extends: sing-fast

train:
  quick_budget: false
  batch_size: 8
  warmup_steps: 20
  adversarial_start: 0.3

loss:
  adversarial: 4
  feature_matching: 4
