# YOLOv5s, releases 6.0 to 7.0.
defaults:
  - backbone: csp_sppf_s
  - neck: csp_pan_s
  - head: yolov5
  - assigner: ratio
  - loss: yolov5
  - _self_
preset: yolov5s
image_size: 640
