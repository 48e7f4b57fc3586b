# Tiny YOLOv4.
defaults:
  - backbone: csp_tiny
  - neck: tiny_fpn
  - head: yolov4_tiny
  - assigner: yolov4_tiny
  - loss: yolov4_tiny
  - _self_
preset: yolov4_tiny
image_size: 416
