# For long runs, which would otherwise learn their images by heart.
defaults: [_neutral, _self_]
mosaic: 1.0
mixup: 0.1
calm: 0.1
scale: [0.5, 1.5]
translate: 0.1
flip: 0.5
hue: 0.015
saturation: 0.7
brightness: 0.4
transforms:
  - { name: Blur, p: 0.01 }
  - { name: ToGray, p: 0.01 }
