"""Scores of detections against labels, in the original images' pixels."""
