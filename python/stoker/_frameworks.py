"""What a loader has to know of the framework that uses it.

Lightning and accelerate read ahead, count batches and set epochs in ways of their own, and have no
means to tell a loader so. They are known by the module that the call comes from.
"""

import math
import sys
from typing import Any, NamedTuple

_LIGHTNING = ("lightning.pytorch.utilities.combined_loader", "_lightning.utilities.combined_loader")
_ACCELERATE = ("accelerate.data_loader",)


def _caller(modules: tuple[str, ...]) -> Any:
    """The object that has called the loader's method, which has called a function below."""
    frame = sys._getframe(3)
    for _ in range(3):  # A subclass, or a list comprehension, may stand between.
        if frame.f_globals.get("__name__", "").endswith(modules):
            return frame.f_locals.get("self")
        frame = frame.f_back or frame
    return None


class Reading(NamedTuple):
    unused: int = 0
    """The batches that were taken, and that no step has had."""
    last_batch: float | None = None
    """The loop ends after this many, with no call that would tell the loader so."""
    group: int = 1
    """Batches are used only when this many have been taken."""

    def unused_of(self, handed: int) -> int:
        return min(self.unused + handed % self.group, handed)


def reading_of(loader: object) -> Reading:
    """For `state_dict`. Lightning counts batches, and reads one ahead where it has no count.
    Where accelerate reads for all the ranks, it asks in the middle of a round."""
    prepared = _caller(_ACCELERATE)
    if type(prepared).__name__ == "DataLoaderDispatcher" and hasattr(prepared, "state"):
        return Reading(group=1 if prepared.split_batches else prepared.state.num_processes)
    combined = _caller(_LIGHTNING)
    if combined is None or not combined.limits:
        return Reading()
    pairs = zip(combined.flattened, combined.limits, strict=True)
    length = (min if getattr(combined, "_mode", "") == "min_size" else max)(combined.limits)
    return Reading(int(length == math.inf), next((n for one, n in pairs if one is loader), None))


def is_lightning() -> bool:
    """For `load_state_dict`. After a run that `max_steps` has ended, Lightning goes on within the
    epoch that it was in, but sets the number of the next."""
    return _caller(_LIGHTNING) is not None


def tell_accelerate(epochs: list[int]) -> None:
    """For `load_state_dict`. A prepared loader would set the epoch 0, and so drop the position."""
    if epochs and hasattr(prepared := _caller(_ACCELERATE), "set_epoch"):
        prepared.set_epoch(epochs[0])


def only_seeds(worker_init_fn: object) -> bool:
    """Lightning and transformers add one to seed each worker, which seeded samples do not need."""
    function = getattr(worker_init_fn, "func", worker_init_fn)
    package = (getattr(function, "__module__", "") or "").partition(".")[0]
    return function is None or package in ("lightning", "lightning_fabric", "transformers")


def is_being_prepared() -> bool:
    """For `__class__`, which `isinstance` asks: `Accelerator.prepare` looks at nothing else."""
    caller = sys._getframe(2)
    is_accelerate = caller.f_globals.get("__name__") == "accelerate.accelerator"
    return is_accelerate and "prepare" in caller.f_code.co_name
