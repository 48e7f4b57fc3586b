# YOLOv3 with spatial pyramid pooling.
defaults:
  - backbone: darknet53
  - neck: spp_fpn
  - head: yolov3
  - assigner: best_anchor
  - loss: yolov3
  - _self_
preset: yolov3_spp
image_size: 608
