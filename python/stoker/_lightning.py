"""What a saved position has to know of Lightning, which does not use all that it takes."""

import sys
from typing import Any, NamedTuple

_CALLERS = tuple(
    f"{name}.utilities.combined_loader" for name in ("lightning.pytorch", "_lightning")
)


class Reading(NamedTuple):
    unused: int = 0
    """The batches that were taken, and that no step has had."""
    last_batch: float | None = None
    """The loop ends after this many, with no call that would tell the loader so."""


def reading_of(loader: object) -> Reading:
    """For `loader.state_dict` to call. Lightning reads one batch ahead of a loader that has no
    length, and counts the batches of the others. It has no way to say so, so the caller is known by
    its name.
    """
    frame = sys._getframe(2)
    for _ in range(3):  # A subclass, or a list comprehension, may stand between.
        if frame.f_globals.get("__name__", "").endswith(_CALLERS):
            break
        frame = frame.f_back or frame
    else:
        return Reading()
    caller: Any = frame.f_locals.get("self")
    loaders = list(getattr(caller, "flattened", ()))
    limits = getattr(caller, "limits", None) or [None] * len(loaders)
    limit = next((n for one, n in zip(loaders, limits, strict=True) if one is loader), None)
    try:
        len(caller)
    except (TypeError, NotImplementedError, RuntimeError):
        return Reading(1, limit)
    return Reading(0, limit)
