# @package _global_
defaults: [_darknet, _self_]
epochs: 273
recipe:
  anchors:
    - [[10, 13], [16, 30], [33, 23]]
    - [[30, 61], [62, 45], [59, 119]]
    - [[116, 90], [156, 198], [373, 326]]
augment: { scale: [0.25, 2.0], multi_scale: [0.77, 1.46] } # 320 to 608 px
