# YOLOv8s.
defaults:
  - backbone: c2f_s
  - neck: c2f_pan_s
  - head: yolov8
  - assigner: task_aligned
  - loss: yolov8
  - _self_
preset: yolov8s
image_size: 640
