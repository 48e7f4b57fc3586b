# Tiny YOLOv3.
defaults:
  - backbone: darknet_tiny
  - neck: tiny_fpn
  - head: yolov3
  - assigner: best_anchor
  - loss: yolov3
  - _self_
preset: yolov3_tiny
image_size: 416
