# @package _global_
defaults: [yolov3, _self_]
augment: { multi_scale: [0.53, 1.0] } # 320 to 608 px
