# @package _global_
defaults: [_since_v5, _self_]
recipe: { prior: constant }
optim: { momentum: 0.9, clip: null, loss_scale: 1.0 }
schedule:
  warmup: 0.0167
  warmup_steps: 0
  warmup_power: 2.0
  decay: cosine
  decay_span: [0.0167, 0.95]
  final: 0.05
average: { decay: 0.9998 }
augment:
  mixup: 1.0
  calm: 0.05
  scale: [0.1, 2.0]
  rotate: 10.0
  shear: 2.0
  hue: 0.028
  saturation: 0.12
  brightness: 0.12
  multi_scale: [0.75, 1.25] # 480 to 800 px
