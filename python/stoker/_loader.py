"""The command line's pipeline, as an iterable with epochs and a state."""

import copy
import functools
import json
from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar, Unpack

from stoker import _core, _workers
from stoker._arguments import Paths, whole
from stoker._cursor import Cursor
from stoker._errors import ConfigError, DataError, StateMismatch
from stoker._flow import Batch
from stoker._option_types import Options
from stoker._options import as_flags
from stoker._plan import Plan
from stoker._sources import log_passed_over
from stoker._stages import Stage
from stoker._stream import OnSkip, Stream
from stoker.image import Normalize

T = TypeVar("T")

_STATE_VERSION = 1
# Epoch e runs under the seed plus e times this, so that no two small seeds share an epoch. Saved
# states depend on it.
_SEED_STEP = 0xD1342543DE82EF95


class BaseLoader(Generic[T]):
    """What `stoker.Loader` and `stoker.torch.Loader` have in common."""

    _one_epoch_by_default = False

    def __init__(
        self,
        data: Paths | None = None,
        batch_size: int | None = None,
        *,
        origins: bool = False,
        on_skip: OnSkip | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._flags = as_flags(data, {"batch_size": batch_size, **options})
        self._origins = origins
        self._on_skip = on_skip
        self._stages: tuple[tuple[Stage, int], ...] = ()
        self._cursor = Cursor()
        self._open()

    def _open(self) -> None:
        self._passes = _core.Passes(self._flags)
        given = self._passes.given()
        task, replicas = (given.get(name) for name in ("task", "worker_replicas"))
        self._worker = _workers.choose(
            int(task) if task else None, int(replicas) if replicas else None, self._known_worker()
        )
        self._facts = self._passes.open(*self._worker, self._one_epoch_by_default)
        if self._worker.task == 0:
            log_passed_over(self._facts["data"])

    def _known_worker(self) -> _workers.Worker | None:
        return None

    @property
    def batch_size(self) -> int:
        """For each clone."""
        return self._facts["batch_size"]

    @property
    def task(self) -> int:
        """This worker's number, or rank."""
        return self._worker.task

    @property
    def worker_replicas(self) -> int:
        return self._worker.replicas

    @property
    def class_names(self) -> list[str]:
        """By the label that batches have. Empty when the data names no classes."""
        return self._facts["data"].class_names(self._facts["labels_offset"])

    @property
    def split(self) -> str:
        """The name of the split that it reads. Empty when the data has none."""
        return self._facts["split"]

    @property
    def is_training(self) -> bool:
        """Whether it augments. By default it does, unless it reads a test or validation split."""
        return self._facts["is_training"]

    @functools.cached_property
    def files(self) -> list[str]:
        """The paths that the field `file` counts through."""
        return self._facts["data"].files()

    @functools.cached_property
    def num_records(self) -> int:
        """In one epoch, over all the workers. Some formats take a pass to count."""
        return self._passes.count_records()

    @property
    def normalize(self) -> Normalize | None:
        """What is left to do to `image`, where `output_dtype` is "uint8"."""
        left = self._facts["normalize"]
        return Normalize(*left) if left else None

    def __len__(self) -> int:
        """The batches in one loop, the same for every worker. A TypeError where it is not known."""
        facts = self._facts
        if facts["num_epochs"] == _core.endless:
            raise TypeError("this loader is endless, so it has no length. Give it num_epochs.")
        if facts["skips"]:
            raise TypeError("a loader that skips bad records has no length, but has num_records")
        if facts["own_files"]:
            raise TypeError("with shard='files' each worker has a length of its own")
        if facts["epochs_differ"]:
            raise TypeError("a loader that samples or watches its data has no fixed length")
        try:
            rows = self.num_records * facts["num_epochs"]
        except DataError as error:  # list() asks for the length, and must still get the batches.
            raise TypeError(f"the loader has no length, since the data is bad: {error}") from error
        step = facts["batch_size"] * facts["num_clones"] * self.worker_replicas
        return rows // step if facts["drop_remainder"] else -(-rows // step)

    def __bool__(self) -> bool:
        return True

    def map(
        self, function: Callable[..., Batch], *, concurrency: int = 1, with_context: bool = False
    ) -> Self:
        """A view that also calls `function` on each batch. It shares the epoch and the position."""
        longer = copy.copy(self)
        longer._stages = (*self._stages, (Stage("map", function, with_context, "map"), concurrency))
        longer._plan(0)
        return longer

    def __iter__(self) -> Stream[T]:
        return self._start()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the augmentation of the loops that follow.

        Until it is called, each loop moves on to the next epoch by itself. A state that was loaded
        stays in force if it is of this epoch.
        """
        self._cursor.set_epoch(whole("the epoch", epoch))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that the latest loop was handed, as plain values.

        It is the same on every worker, and suits any batch size and number of workers.
        """
        epoch, position = self._cursor.saved()
        seed = self._facts["seed"]
        state = {"version": _STATE_VERSION, "seed": seed, "epoch": epoch, "position": position}
        return state | self._holdout()

    def _holdout(self) -> dict[str, Any]:
        share = self._facts["validation_split"]
        return {"validation_split": share, "split_by": self._facts["split_by"]} if share else {}

    def _check_holdout(self, state: Mapping[str, Any]) -> None:
        """Between two loops a state has no position, which would say what was held out."""
        own = self._holdout()
        saved = {name: state[name] for name in ("validation_split", "split_by") if name in state}
        if saved and saved != own:
            now = own or "no validation_split"
            raise StateMismatch(f"the state was saved with {saved}, but this loader has {now}")
        if own and not saved and own["split_by"] != "name" and not self._facts["splits_by_name"]:
            raise StateMismatch(
                "the state has no validation_split, or is from a release that held records out by "
                "their files' names. Pass split_by='name' for that."
            )

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from there."""
        if not isinstance(state, Mapping) or not isinstance(state.get("version"), int):
            raise ConfigError("this is not a state that a Stoker loader saved")
        if state["version"] > _STATE_VERSION:
            raise ConfigError(f"a state of version {state['version']} needs a later Stoker")
        if missing := [key for key in ("seed", "epoch", "position") if key not in state]:
            raise ConfigError(f"the loader's state has lost its {missing[0]!r}")
        if state["seed"] != self._facts["seed"]:
            raise StateMismatch(
                f"the state was saved with seed={state['seed']}, but this loader has "
                f"seed={self._facts['seed']}"
            )
        self._check_holdout(state)
        epoch, position = whole("the state's epoch", state["epoch"]), state["position"]
        if position is not None:  # A state that does not fit is refused here, not in the loop.
            self._native_plan(epoch).build().start(position, None).close()
        self._cursor.move_to(epoch, position)

    def statistics(self) -> dict[str, Any]:
        """`Stream.statistics` of the latest loop, and the counts of the `cache` if there is one."""
        if self._cursor.latest is None:
            raise ConfigError("the loader has no statistics before its first loop")
        statistics = dict(json.loads(self._cursor.latest.statistics()))
        if cache := self._passes.cache_statistics():
            statistics["cache"] = cache
        return statistics

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A pickled loader keeps its position, and asks anew which worker it is."""
        found = ("_passes", "_facts", "files", "num_records")
        return {name: value for name, value in self.__dict__.items() if name not in found}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        self.__dict__.update(kept)
        self._open()

    def _native_plan(self, epoch: int) -> Plan:
        passes, seed = self._passes, (self._facts["seed"] + epoch * _SEED_STEP) % 2**64
        return Plan(lambda _: passes.chain(seed))

    def _plan(self, epoch: int) -> Plan:
        plan = self._native_plan(epoch)
        if self._origins:
            plan = plan.then(_core.Chain.add_origins)
        for stage, concurrency in self._stages:
            plan = plan.then_call(stage, concurrency)
        return plan

    def _start(self, to_device: Stage | None = None, ahead: int | None = None) -> Stream[Any]:
        """The copy to a device is a stage, so the state never counts a batch that waits there."""
        epoch = self._cursor.next_epoch(alone=self.worker_replicas == 1)
        plan = self._plan(epoch)
        if to_device is not None:
            capacity = ahead or self._facts["prefetch_capacity"] or 2
            plan = plan.then_call(to_device).then(lambda chain: chain.prefetch(capacity))
        stream = plan.build().start(self._cursor.position, self._on_skip)
        self._cursor.begin(epoch, stream._running)
        return stream


class Loader(BaseLoader[Batch]):
    """Batches, as dictionaries of NumPy arrays on the pipeline's own memory.

        for batch in stoker.Loader("flowers/", batch_size=64, num_epochs=90):
            step(batch["image"], batch["label"])

    The options and their defaults are the command line's, so a training loader is endless unless
    it has `num_epochs`. `worker_replicas` and `task` come from the launcher unless they are given.

    `features` names other fields, and data that is no labelled images, such as arrays, text or
    chess positions, gives its own.

    `origins` adds the fields `file` and `record`. With on_error="skip", each skipped record goes
    to `on_skip`, and by default the first few go to the logger "stoker".
    """
