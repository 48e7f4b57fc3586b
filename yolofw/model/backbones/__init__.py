"""Backbones: RGB images in 0..1 to feature maps, fine to coarse."""
