"""Losses: each version's own, as named terms on the scale of one image."""
