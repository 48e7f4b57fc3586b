# @package _global_
defaults: [yolov1, _self_]
epochs: 155
schedule: { warmup_steps: 800, warmup_from: 0.05, drops: [0.5, 0.75] }
augment: { saturation: 0.33, brightness: 0.33 }
