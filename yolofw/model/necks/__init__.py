"""Necks: feature maps to feature maps. Their channels follow those that come in."""
