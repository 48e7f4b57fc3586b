"""Assigners: which prediction slots answer for which objects."""
