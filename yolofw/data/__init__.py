"""From label files and images to training batches."""
