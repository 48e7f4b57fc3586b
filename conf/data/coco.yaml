# COCO 2017: trains on train2017, validates on val2017. Downloads 20 GB once.
name: coco
