# YOLOv1 as in the paper.
defaults:
  - backbone: yolov1
  - neck: yolov1
  - head: grid
  - assigner: cell
  - loss: yolov1
  - _self_
preset: yolov1
image_size: 448
fit: stretch # the grid has no cells to spare for padding
