# @package _global_
defaults: [yolov8n, _self_]
