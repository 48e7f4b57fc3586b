# YOLOv3.
defaults:
  - backbone: darknet53
  - neck: fpn
  - head: yolov3
  - assigner: best_anchor
  - loss: yolov3
  - _self_
preset: yolov3
image_size: 416
