# @package _global_
# What v5, YOLOX and v8 share.
epochs: 300
batch_size: 64
micro_batch_size: 16
recipe: { prior: density, batch_norm_momentum: 0.03 }
optim: { name: sgd, lr: 0.01, momentum: 0.937, weight_decay: 0.0005, clip: 10.0, loss_scale: 64.0 }
schedule: { warmup: 0.01, warmup_steps: 100, final: 0.01 }
average: { decay: 0.9999, ramp: exponential, ramp_steps: 2000 }
augment:
  mosaic: 1.0
  scale: [0.5, 1.5]
  translate: 0.1
  flip: 0.5
  hue: 0.015
  saturation: 0.7
  brightness: 0.4
