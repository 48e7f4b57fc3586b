# @package _global_
defaults: [yolov5m, _self_]
