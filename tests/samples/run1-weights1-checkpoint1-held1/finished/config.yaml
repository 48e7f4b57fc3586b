model:
  backbone:
    name: darknet_tiny
    width: 0.03
    activation: leaky
  neck:
    name: tiny_fpn
    width: 1.0
    activation: leaky
  head:
    name: anchor
    anchors: null
    per_level: 3
    scale_xy: 1.0
    size: exp
    classes: sigmoid
    prior: compact
  assigner:
    name: best_anchor
    also_above: null
    shared: false
  loss:
    name: yolov3
    box: original
    box_weight: 1.0
    focal_gamma: 0.0
    label_smoothing: 0.0
    ignore_threshold: 0.7
  preset: yolov3_tiny
  image_size: 416
  fit: letterbox
data:
  path: data
  name: null
  format: null
  images: null
  skip_problems: false
  max_overshoot: 0.1
  classes: null
  splits: null
  split_seed: 0
  val_share: 0.2
  test_share: 0.0
image_size: 64
fit: letterbox
epochs: 40
batch_size: 4
micro_batch_size: null
steps_per_epoch: null
validate_every: null
seed: 0
init: null
freeze_backbone: false
recipe:
  name: modern
  anchors: null
  prior: compact
  batch_norm: true
  batch_norm_momentum: 0.1
  darknet_init: false
optim:
  name: muon
  lr: 0.02
  momentum: 0.9
  nesterov: true
  weight_decay: null
  l1: 0.0
  clip: 10.0
  loss_scale: 1.0
  muon_limit: null
schedule:
  warmup: 0.08
  warmup_steps: 0
  warmup_from: 0.0
  warmup_power: 1.0
  decay: linear
  decay_span:
  - 0.3
  - 1.0
  final: 0.02
  drops: []
average:
  decay: 0.9995
  ramp: ratio
  ramp_steps: 20
augment:
  mosaic: 0.0
  mixup: 0.0
  partners: null
  calm: 0.0
  scale:
  - 1.0
  - 1.0
  aspect: 0.0
  translate: 0.0
  rotate: 0.0
  shear: 0.0
  flip: 0.0
  flip_vertical: 0.0
  hue: 0.0
  saturation: 0.0
  brightness: 0.0
  min_visible: 0.1
  transforms: []
  multi_scale: null
  start_scale: 1.0
  rectangular: false
workers: null
cache: true
compile: false
trainer:
  accelerator: cpu
  devices: 1
  sync_batch_norm: true
  precision: 32
  threads: null
logger:
  name: none
  offline: false
  project: null
  entity: null
  group: null
  tags: []
run_dir: null
