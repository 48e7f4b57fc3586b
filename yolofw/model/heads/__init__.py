"""Heads: feature maps to raw output maps, with a spec that says how to read them."""
