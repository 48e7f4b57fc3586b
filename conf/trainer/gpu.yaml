# Stop if there is no GPU, rather than train slowly.
accelerator: gpu
