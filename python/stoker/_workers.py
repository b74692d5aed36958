"""Which worker this process is, of how many."""

import json
import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from stoker._errors import ConfigError


class Worker(NamedTuple):
    task: int
    replicas: int


# The innermost launcher comes first. Slurm's is the step's count, which only srun sets: a batch
# script is one process, however many tasks its job has.
_LAUNCHERS = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]


def _from_tf_config(text: str) -> Worker | None:
    """The chief trains too, and comes first. An evaluator or a parameter server stands alone."""
    config = json.loads(text)
    cluster, task = config.get("cluster", {}), config.get("task", {})
    counts = {job: len(cluster.get(job, ())) for job in ("chief", "master", "worker")}
    if task.get("type") not in counts:
        return None
    before = list(counts.values())[: list(counts).index(task["type"])]
    return Worker(sum(before) + int(task.get("index", 0)), sum(counts.values()))


def launched(environment: Mapping[str, str] = os.environ) -> Worker | None:
    names = next((pair for pair in _LAUNCHERS if all(map(environment.get, pair))), ("TF_CONFIG",))
    texts = [environment.get(name, "") for name in names]
    if not all(texts):
        return None
    try:
        worker = Worker(*map(int, texts)) if len(texts) == 2 else _from_tf_config(texts[0])
        if worker is None or 0 <= worker.task < worker.replicas:
            return worker
    except (ValueError, TypeError, AttributeError):
        pass
    found = ", ".join(f"{name}={text}" for name, text in zip(names, texts, strict=True))
    raise ConfigError(
        f"the environment does not say which worker this is: {found}. Mend that, or give "
        "worker_replicas and task."
    )


def _in_process_group() -> Worker | None:
    """PyTorch is not imported for this: a program that has a process group has imported it."""
    group = sys.modules.get("torch.distributed")
    if group is None or not (group.is_available() and group.is_initialized()):
        return None
    return Worker(group.get_rank(), group.get_world_size())


def choose(task: int | None, replicas: int | None, *, for_now: bool = False) -> Worker:
    """Fills in what was not given, from PyTorch's process group or else from the launcher.

    A framework may form its group after the loader is made. So `for_now` accepts a number of
    workers that have yet to appear.
    """
    if replicas is not None and (task is not None or replicas == 1):
        return Worker(task or 0, replicas)
    found = _in_process_group() or launched() or Worker(0, 1)
    if replicas in (None, found.replicas):
        return Worker(found.task if task is None else task, found.replicas)
    if for_now and replicas is not None:
        return Worker(0, replicas)
    raise ConfigError(
        f"worker_replicas is {replicas}, but no launcher has started that many. Give task too, "
        "or every worker would get the same rows."
    )
