"""How long a model takes for one image."""

import statistics
import timeit
from collections.abc import Callable


def median_ms(call: Callable[[], object], repeats: int) -> float:
    call()  # runtimes plan and allocate on their first call
    return statistics.median(timeit.repeat(call, number=1, repeat=repeats)) * 1000
