# Event files in the run folder: tensorboard --logdir runs
name: tensorboard
