# Tiny YOLOv4.
defaults:
  - backbone: csp_tiny
  - neck: tiny_fpn
  - head: yolov4_tiny
  - assigner: best_anchor
  - loss: yolov4
  - _self_
preset: yolov4_tiny
image_size: 416
