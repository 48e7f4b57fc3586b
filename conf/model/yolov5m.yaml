# YOLOv5m, releases 6.0 to 7.0.
defaults:
  - backbone: csp_sppf_m
  - neck: csp_pan_m
  - head: yolov5
  - assigner: ratio
  - loss: yolov5
  - _self_
preset: yolov5m
image_size: 640
