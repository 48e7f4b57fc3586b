# @package _global_
defaults: [_darknet, _self_]
epochs: 135
recipe: { batch_norm: false }
optim: { lr: 0.01 }
schedule: { warmup_steps: 600, warmup_from: 0.1, warmup_power: 1.0, drops: [0.556, 0.778] }
augment: { scale: [0.8, 1.2], aspect: 0.2, translate: 0.1 }
