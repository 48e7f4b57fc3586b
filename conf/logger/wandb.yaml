# Weights & Biases. Add logger.offline=true to write files only.
name: wandb
