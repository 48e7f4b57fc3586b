# @package _global_
# What v1 to v4 share. Epochs are the cfg's steps over its dataset.
batch_size: 64
micro_batch_size: 8
recipe: { prior: none, darknet_init: true, batch_norm_momentum: 0.01 }
optim: { name: sgd, lr: 0.001, nesterov: false, weight_decay: 0.0005 }
schedule: { warmup_steps: 1000, warmup_power: 4.0, decay: steps, drops: [0.8, 0.9] }
augment:
  scale: [0.7, 1.3]
  aspect: 0.3
  translate: 0.15
  flip: 0.5
  hue: 0.1
  saturation: 0.5
  brightness: 0.5
  min_visible: 0.0
