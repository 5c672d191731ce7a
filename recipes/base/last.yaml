# The last stage: the content layers stay as they are, so the causal encoder still fits them (docs/base-model.md).
version: 1
extends: further.yaml

train:
  max_steps: 28000
  seed: 1

fine_tuning: {speakers: 1, content: 0}
