# YOLOv8n.
defaults:
  - backbone: c2f_n
  - neck: c2f_pan_s
  - head: yolov8
  - assigner: task_aligned
  - loss: yolov8
  - _self_
preset: yolov8n
image_size: 640
