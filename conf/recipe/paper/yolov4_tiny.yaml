# @package _global_
defaults: [_darknet, _self_]
epochs: 273
fit: stretch
recipe:
  anchors:
    - [[10, 14], [23, 27], [37, 58]]
    - [[81, 82], [135, 169], [344, 319]]
optim: { lr: 0.00261 }
augment: { scale: [0.67, 1.5] }
