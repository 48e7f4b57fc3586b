"""From run folders and datasets to tables, pictures and pages."""
