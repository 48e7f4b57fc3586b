# YOLOv5l, releases 6.0 to 7.0.
defaults:
  - backbone: csp_sppf
  - neck: csp_pan
  - head: yolov5
  - assigner: ratio
  - loss: yolov5
  - _self_
preset: yolov5l
image_size: 640
