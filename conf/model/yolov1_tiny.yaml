# Fast YOLO, as Darknet's yolov1-tiny.cfg.
defaults:
  - backbone: fast_v1
  - neck: fast_v1_convs
  - head: yolov1_tiny
  - assigner: cell
  - loss: yolov1
  - _self_
preset: yolov1_tiny
image_size: 448
fit: stretch # the grid has no cells to spare for padding
