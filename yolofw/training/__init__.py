"""From a checked config to a run folder, through Lightning."""
