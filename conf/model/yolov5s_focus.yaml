# YOLOv5s, release 5.0.
defaults:
  - backbone: csp_focus_s
  - neck: csp_pan_s
  - head: yolov5
  - assigner: ratio
  - loss: yolov5
  - _self_
preset: yolov5s_focus
image_size: 640
