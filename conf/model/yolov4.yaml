# YOLOv4.
defaults:
  - backbone: csp_darknet53
  - neck: spp_pan
  - head: yolov4
  - assigner: yolov4
  - loss: yolov4
  - _self_
preset: yolov4
image_size: 608
