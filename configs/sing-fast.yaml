# sing-fast: singing and speech conversion at 44.1 kHz, fine-tuned from the base model in minutes on a CPU.
#
# Change what you like and delete the rest: a setting that is left out keeps the value it has here.
# To build on another preset or file, add a line such as `extends: my-base.yaml`.
# Most people only ever change the first few lines of `train`.
version: 1

train:
  # How long to train. The learning rate decays over this budget, so a short run also gives a finished voice.
  # With neither set, the steps are chosen from the amount of audio. With both, it ends at whichever comes first.
  max_steps: null
  max_minutes: null
  quick_budget: true      # choose about half as many steps for a minute or so of audio
  init_from: svc:base-2   # the weights to start from: a base model, a voice's file or hub address, or null
  accelerator: auto       # auto, cpu, cuda, mps or ipu
  devices: 1              # devices per machine; each trains a copy of the model on batch_size examples
  num_nodes: 1            # the number of machines (docs/parallel.md)
  compile: false          # use torch.compile, which takes minutes to start; for a long run on a GPU
  precision: auto         # auto (bfloat16 where the hardware has it), 32, bf16-mixed or 16-mixed
  seed: 0
  save_minutes: 2         # minutes between checkpoints
  keep_checkpoints: 3     # how many of the newest to keep; the best is kept as well

  batch_size: 4           # lower this first if memory runs out
  accumulate: 1           # batches per update: the effect of a larger batch, without more memory
  window_frames: 64       # the length of an example; there are 86 frames in a second
  segment_frames: 64      # how much of each example is decoded to audio
  quieter_db: 12          # examples are turned down by up to this much, to teach soft passages

  learning_rate: 3e-3
  final_learning_rate: 4e-5
  warmup_steps: 5
  betas: [0.8, 0.99]
  weight_decay: 0.01
  clip_norm: 100          # the largest gradient norm allowed; null for no limit

  # The discriminators teach the voice to sound real, by telling generated audio from recordings.
  adversarial_start: 0.15 # when they start, as a fraction of the budget; 1 for never
  waveform_crops: 4       # how many examples of a batch the period discriminators get; null for all
  crop_frames: 16         # and how many frames of each

fine_tuning:              # each part's share of the learning rate, when training starts from a model
  speakers: 7
  content: 0              # the layers that tell sounds apart. They know more voices than your recordings can teach
  prior: 1
  flow: 1
  decoder: 1
  hold_steps: 0           # steps in which only the speakers are learned

infer:
  noise_scale: 0.3        # random variation in the sound: 0 is steadiest, 1 is rough
  contrast: 1.25          # how far each sound is pushed from the voice's average: 1 is dull, 2 is harsh

data:
  max_clip_seconds: 12    # longer recordings are split at quiet points
  held_out_share: 0.03    # the fraction of clips kept out of training, for validation and sample audio
  disguises: 0            # altered copies of each clip to take its content from (docs/development.md)
  separate: null          # take the vocals out of songs: true for every file, false for none, null where a band is heard

loss:                     # the weight of each of the generator's losses
  mel: 45                 # matching the mel spectrogram
  flatness: 10            # the balance of tone and breath
  detail: 10              # sharp onsets
  envelope: 15            # the formants, through a shorter window than the mel's
  kl: 0.15                # agreement between the prior (from the content) and the posterior (from the recording)
  adversarial: 2          # being rated as real by the discriminators
  feature_matching: 2     # matching the recording in the discriminators' inner layers
  extension: 20           # plausible treble above where a recording's band ends; null to learn silence there

analysis:
  tracker: builtin        # pitch tracker; with the pitch extra, also crepe, crepe-tiny, parselmouth, dio or harvest
  convention: svc         # how inputs are preprocessed; so-vits for that program's weights

ipu:                      # used only with `accelerator: ipu` (docs/ipu.md)
  target: hardware        # or simulator, or compile-only
  device_iterations: 1    # steps per call to the device
  split_networks: null    # put the discriminators on a second IPU; null for only with a pipeline or the larger networks
  pipeline: false         # use two IPUs, at the same time; needs train.accumulate of at least 3
  optimizer_on_chip: false
  loss_scale: 64          # for precision 16-mixed
  clip_norm: null         # replaces train.clip_norm, since an IPU clips both networks' gradients by one norm
  scratch_share: null     # the fraction of memory that a convolution may use; null for Poplar's choice
  executable_cache: auto  # a folder for compiled graphs; auto for svc's cache, null for none

# The networks' shape (the sections content, audio, model and discriminator) is that of the base model above.
# `svc init -c sing-small` explains those settings. Change one, and the voice trains from nothing.
