# YOLOv5x, releases 6.0 to 7.0.
defaults:
  - backbone: csp_sppf_x
  - neck: csp_pan_x
  - head: yolov5
  - assigner: ratio
  - loss: yolov5
  - _self_
preset: yolov5x
image_size: 640
