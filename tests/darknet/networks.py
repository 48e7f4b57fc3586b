"""Small networks that between them use every layer and key."""

from tests.darknet.support import cfg_text

NET = "[net] width=32 height=32 channels=3"
OUTPUT = "[convolutional] filters=7 activation=linear"
YOLO = "[yolo] classes=2 num=1 anchors=8,12"
STEM = "[convolutional] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=leaky"
DETECTION = "[detection] classes=2 coords=4 side=2 num=2 sqrt=1 softmax=0"

ONE_LAYER = cfg_text(f"{NET} {OUTPUT} {YOLO}")
TWO_LAYERS = cfg_text(f"{NET} {STEM} {OUTPUT} {YOLO}")

PYRAMID = cfg_text(f"""
    [net] width=64 height=32 channels=3
    {STEM}
    [conv] batch_normalize=1 filters=8 groups=4 size=5 stride=2 pad=1 activation=relu
    [convolutional] filters=8 size=3 padding=1 flipped=1 activation=tanh
    [dropout] probability=.2
    [shortcut] from=-3 activation=leaky
    [max] size=2 stride=2
    [maxpool] size=2 stride=1
    [maxpool] size=4 stride=1
    [maxpool] size=3 stride=1 padding=2
    [route] layers=-1,5
    [convolutional] filters=6
    [convolutional] filters=14 flipped=1 activation=linear
    [yolo] classes=2 num=3 mask=1,2 anchors=4,6,9.5,8,20,16
    [route] layers=-3
    [upsample] stride=2 scale=0.5
    [route] layers=-1,4
    [convolutional] filters=7 activation=linear
    [yolo] classes=2 num=3 mask=0 anchors=4,6,9.5,8,20,16
""")

REGION = cfg_text(f"""
    [net] width=32 height=64 channels=3
    {STEM}
    [reorg] stride=2
    [maxpool] size=2 stride=2 padding=0
    [convolutional] batch_normalize=1 filters=14 size=3 pad=1 activation=leaky
    [region] classes=2 coords=4 num=2 softmax=1 anchors=1,1.5,3,2
""")

SIGMOID_REGION = cfg_text(f"{NET} {STEM} {OUTPUT} [region] classes=2 num=1 anchors=1,2")

LOCAL = cfg_text(f"""
    {NET} {STEM}
    [maxpool] size=2 stride=2
    [local] filters=3 size=3 stride=2 pad=1 activation=leaky
    [local] filters=5 size=2 stride=2 pad=0 activation=leaky
    [dropout] probability=.5
    [connected] output=48 activation=linear
    {DETECTION}
""")

CONNECTED = cfg_text(f"""
    {NET}
    [crop] crop_width=32 crop_height=32 flip=0
    [convolutional] filters=4 size=7 stride=8 pad=1 activation=leaky
    [conn] output=10 batch_normalize=1 activation=linear
    [connected] output=12 activation=leaky
    [connected] output=48 activation=linear
    {DETECTION}
""")

ORIGINAL = {
    "one layer": ONE_LAYER,
    "pyramid": PYRAMID,
    "region": REGION,
    "sigmoid region": SIGMOID_REGION,
    "local": LOCAL,
    "connected": CONNECTED,
}

# Darknet's CPU code crashes on this layer.
BATCHNORM = cfg_text(f"{NET} [batchnorm] {OUTPUT} {YOLO}")

# What only AlexeyAB's Darknet has.
LATER = cfg_text(f"""
    {NET}
    [convolutional] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=mish
    [convolutional] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=swish
    [route] layers=-1 groups=2 group_id=1
    [convolutional] batch_normalize=1 filters=8 size=1 stride=1 pad=1 activation=leaky
    [shortcut] from=-3 activation=linear
    [convolutional] filters=7 size=1 stride=1 pad=1 activation=linear
    [yolo] classes=2 num=1 mask=0 anchors=8,12 scale_x_y=1.2 iou_loss=giou iou_thresh=0.3
""")
