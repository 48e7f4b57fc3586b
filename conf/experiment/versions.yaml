# @package _global_
# The small preset of every generation, under one recipe. Results: docs/comparison.md
sweep:
  # v1's 7x7 grid is made for 448 px. At 320 px it would be stretched from a 5x5 map.
  - model=yolov1_tiny model.head.predictor=dense,conv image_size=448 seed=0,1,2
  - model=yolov2_tiny,yolov3_tiny,yolov4_tiny,yolov5n,yolox_tiny,yolov8n seed=0,1,2
image_size: 320
epochs: 20
