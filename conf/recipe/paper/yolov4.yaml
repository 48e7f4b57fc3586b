# @package _global_
defaults: [_darknet, _self_]
epochs: 273
fit: stretch
recipe:
  anchors:
    - [[12, 16], [19, 36], [40, 28]]
    - [[36, 75], [76, 55], [72, 146]]
    - [[142, 110], [192, 243], [459, 401]]
optim: { lr: 0.0013, momentum: 0.949 }
augment: { mosaic: 0.5, multi_scale: [0.76, 1.45] }
