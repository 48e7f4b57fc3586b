# @package _global_
# The small preset of every generation, under one recipe and at one size.
sweep:
  - model=yolov1_tiny model.head.predictor=dense,conv seed=0,1,2
  - model=yolov2_tiny,yolov3_tiny,yolov4_tiny,yolov5n,yolox_tiny,yolov8n seed=0,1,2
image_size: 320
epochs: 20
