"""Label formats, each read into one dataset type."""
