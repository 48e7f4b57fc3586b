# @package _global_
defaults: [yolov3, _self_]
recipe:
  anchors:
    - [[10, 14], [23, 27], [37, 58]]
    - [[81, 82], [135, 169], [344, 319]]
