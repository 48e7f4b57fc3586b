# @package _global_
defaults: [yolov5s, _self_]
schedule: { final: 0.1 }
augment: { scale: [0.1, 1.9], mixup: 0.1 }
