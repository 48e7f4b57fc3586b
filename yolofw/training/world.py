"""Where this process stands among those that train one model. Importing this is quick."""

import os
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class World:
    """Each process, or rank, has one device. The default is a process on its own."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    """The same two again, among the ranks of this machine."""
    local_size: int = 1
    meeting_place: str = "env://"


def launched_world() -> World:
    """The ranks that torchrun or srun started together with this process."""
    found = os.environ
    if "RANK" in found and int(found.get("WORLD_SIZE", 1)) > 1:
        local = int(found.get("LOCAL_RANK", 0)), int(found.get("LOCAL_WORLD_SIZE", 1))
        return World(int(found["RANK"]), int(found["WORLD_SIZE"]), *local)
    # The step's tasks, not the job's: a batch script, or a shell in a terminal, runs only once.
    size = int(found.get("SLURM_STEP_NUM_TASKS", 1))
    if size == 1 or "SLURM_PTY_PORT" in found:
        return World()

    from pytorch_lightning.plugins.environments import SLURMEnvironment

    first_node = SLURMEnvironment.resolve_root_node_address(found["SLURM_STEP_NODELIST"])
    host = found.get("MASTER_ADDR", first_node)
    port = found.get("MASTER_PORT", 15_000 + int(found["SLURM_JOB_ID"]) % 10_000)
    on_first_node = int(re.split(r"\D", found["SLURM_STEP_TASKS_PER_NODE"])[0])  # as in 4(x2),3
    rank, local_rank = int(found["SLURM_PROCID"]), int(found["SLURM_LOCALID"])
    return World(rank, size, local_rank, on_first_node, f"tcp://{host}:{port}")
