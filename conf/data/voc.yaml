# PASCAL VOC: trains on 2007 and 2012 trainval, validates on 2007 test. Downloads 2.9 GB once.
name: voc
