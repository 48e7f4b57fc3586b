# @package _global_
defaults: [_since_v5, _self_]
epochs: 500
schedule: { warmup: 0.006 }
augment: { calm: 0.02 }
