"""Pure functions on boxes."""
