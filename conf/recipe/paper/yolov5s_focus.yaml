# @package _global_
defaults: [yolov5s, _self_]
optim: { clip: null }
schedule: { warmup_steps: 1000, decay: cosine, final: 0.2 }
