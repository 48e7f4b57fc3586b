# @package _global_
defaults: [yolox_s, _self_]
augment: { mixup: 0.0, scale: [0.5, 1.5], multi_scale: [0.77, 1.54] } # 320 to 640 px
