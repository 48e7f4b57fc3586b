"""Everything that changes with time, as functions of the step. There is no state to restore."""

import math

from yolofw.training.config import AverageOptions, Config, ScheduleOptions

# Tuned for batches of 8 in runs of some hundred steps.
_BASE_RATES = {"muon": 0.005, "adamw": 0.003, "sgd": 0.01}
_VALIDATION_SHARE = 0.15


def peak_rate(config: Config, steps: int) -> float:
    """Higher for a larger batch, whose gradient is less noisy, and lower for a long run."""
    if config.optim.lr is not None:
        return config.optim.lr
    by_batch = min(math.sqrt(config.batch_size / 8), 2)
    by_length = min((500 / steps) ** 0.25, 1)
    return _BASE_RATES[config.optim.name] * by_batch * by_length


def rate_factor(schedule: ScheduleOptions, step: int, steps: int) -> float:
    """The learning rate of a step, counted from 0, as a share of the peak."""
    warmup_steps = max(schedule.warmup * steps, schedule.warmup_steps, 1)
    warmed = min((step + 1) / warmup_steps, 1) ** schedule.warmup_power
    factor = schedule.warmup_from + (1 - schedule.warmup_from) * warmed

    time = step / steps
    if schedule.decay == "steps":
        return factor * 0.1 ** sum(time >= drop for drop in schedule.drops)
    start, end = schedule.decay_span
    decayed = min(max(time - start, 0) / max(end - start, 1e-9), 1)
    if schedule.decay == "cosine":
        decayed = (1 - math.cos(math.pi * decayed)) / 2
    return factor * (1 - (1 - schedule.final) * decayed)


def average_decay(average: AverageOptions, updates: int) -> float:
    if average.ramp == "ratio":
        return min(updates / (updates + average.ramp_steps), average.decay)
    return average.decay * (1 - math.exp(-updates / average.ramp_steps))


def validates_after(config: Config, epoch: int, seen_per_epoch: int, held_out: int) -> bool:
    """Whether to validate after an epoch, counted from 1. The last always is."""
    affordable = round(held_out / (_VALIDATION_SHARE * seen_per_epoch))
    every = config.validate_every or max(min(affordable, config.epochs // 4), 1)
    return (config.epochs - epoch) % every == 0
