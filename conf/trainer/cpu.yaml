# The processor, even where there is a GPU.
accelerator: cpu
