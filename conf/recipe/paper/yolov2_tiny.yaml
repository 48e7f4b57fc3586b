# @package _global_
defaults: [yolov2, _self_]
epochs: 155
recipe:
  anchors: [[[34.56, 38.08], [109.44, 141.12], [212.16, 364.16], [301.44, 163.52], [531.84, 336.64]]]
schedule: { warmup_steps: 100, warmup_from: 0.1, drops: [0.5, 0.75] }
augment: { aspect: 0.2, translate: 0.1 }
