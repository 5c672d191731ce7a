# ipu: the sing-fast voice on one Graphcore IPU. It has not run on hardware; see docs/ipu.md.
#
# After an edit, run `svc doctor --ipu -c THIS_FILE`. `svc init` explains every other setting.
version: 1
extends: sing-patient

train:
  accelerator: ipu
  precision: 32           # or 16-mixed
  batch_size: 4           # what an IPU holds at once; lower this first if memory runs out
  accumulate: 4           # a step sees batch_size x accumulate x devices examples
  waveform_crops: 2

ipu:
  device_iterations: 10   # steps per call to the device
  split_networks: false   # true puts the discriminators on a second IPU
