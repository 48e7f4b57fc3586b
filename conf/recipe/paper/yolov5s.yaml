# @package _global_
defaults: [yolov5n, _self_]
