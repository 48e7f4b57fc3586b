"""From Hydra overrides to checked configs, sweeps and searches."""
