"""The command line's pipeline, as an iterable with epochs and a state."""

import contextlib
import copy
import functools
import itertools
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar, Unpack

from stoker import _core, _frameworks, _workers
from stoker._arguments import Paths, here, whole
from stoker._cursor import Cursor, Place, unchanged, with_longer_mix
from stoker._errors import ConfigError, DataError, StateMismatch
from stoker._flow import Batch
from stoker._option_types import Options
from stoker._options import as_flags
from stoker._plan import Build, Plan
from stoker._sources import log_passed_over
from stoker._stages import Stage
from stoker._stream import OnSkip, Stream
from stoker._tokenizer import encoder_of, served
from stoker.image import Normalize

T = TypeVar("T")

_STATE_VERSION = 1


class BaseLoader(Generic[T]):
    """What `stoker.Loader` and `stoker.torch.Loader` have in common."""

    _one_epoch_by_default = False

    def __init__(
        self,
        data: Paths | None = None,
        batch_size: int | None = None,
        *,
        tokenizer: Any = None,
        origins: bool = False,
        on_skip: OnSkip | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._flags = as_flags(data, {"batch_size": batch_size, **options})
        self._folder = here()
        self._tokenizer = tokenizer
        self._origins = origins
        self._on_skip = on_skip
        self._stages: tuple[tuple[Stage, int], ...] = ()
        self._cursor = Cursor()
        self._open()

    def _open(self) -> None:
        self._passes = _core.Passes(self._flags, self._folder)
        self._encoder = encoder_of(self._tokenizer)
        self._configure()
        if self._worker.task == 0:
            log_passed_over(self._facts["data"])

    def _configure(self) -> None:
        self._take_place_of(self._find_worker(for_now=True))

    def _find_worker(self, for_now: bool = False) -> _workers.Worker:
        given = self._passes.given()
        task, replicas = (given.get(name) for name in ("task", "worker_replicas"))
        return _workers.choose(
            int(task) if task else None, int(replicas) if replicas else None, for_now=for_now
        )

    def _take_place_of(self, worker: _workers.Worker) -> None:
        with served(self._encoder) as tokenizer:
            facts = self._facts = self._passes.open(*worker, self._one_epoch_by_default, tokenizer)
        self._worker = worker
        self._cursor.carry = None
        if facts["num_epochs"] != _core.endless:
            self._cursor.carry = with_longer_mix if facts["mixes_endlessly"] else None
        elif facts["mixes_endlessly"] or facts["own_files"]:
            self._cursor.carry = unchanged

    def _current_worker(self, for_now: bool = False) -> _workers.Worker:
        """A framework may form its process group after the loader is made."""
        if (worker := self._find_worker(for_now)) != self._worker:
            self._take_place_of(worker)
        return worker

    @property
    def batch_size(self) -> int:
        """The rows that each clone gets in one batch."""
        return self._facts["batch_size"]

    @property
    def task(self) -> int:
        """This worker's number, or rank."""
        return self._current_worker().task

    @property
    def worker_replicas(self) -> int:
        """The number of workers, or the world size."""
        return self._current_worker().replicas

    @property
    def class_names(self) -> list[str]:
        """By the label that batches have. Empty when the data names no classes."""
        return self._facts["data"].class_names(self._facts["labels_offset"])

    @property
    def category_ids(self) -> list[int]:
        """By class, the ids that COCO's file has, for its evaluation. Other data has none."""
        return self._facts["category_ids"]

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
        """The records in one epoch, over all the workers.

        For TFRecords, tars, text, CSV and JSON Lines, this and `len` cost one pass over the files,
        once.
        """
        return self._passes.count_records()

    @property
    def normalize(self) -> Normalize | None:
        """The `mean` and `deviation` left for you to apply, with `output_dtype="uint8"`."""
        left = self._facts["normalize"]
        return Normalize(*left) if left else None

    def __len__(self) -> int:
        """The batches in one loop, the same for every worker. A TypeError where it is not known."""
        replicas = self.worker_replicas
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
            rows = self._epoch_length() * facts["num_epochs"]
        except DataError as error:  # list() asks for the length, and must still get the batches.
            raise TypeError(f"the loader has no length, since the data is bad: {error}") from error
        step = self._batch_rows * replicas
        return rows // step if facts["drop_remainder"] else -(-rows // step)

    def _known_length(self) -> float:
        """Only if the records have been counted, since that can take a pass."""
        with contextlib.suppress(TypeError):
            return len(self) if "num_records" in self.__dict__ or self._facts["packs"] else math.inf
        return math.inf

    def _epoch_length(self) -> int:
        if not self._facts["packs"]:
            return self.num_records
        if (rows := self._facts["rows"]) is None:
            raise TypeError(
                "only an index tells how many rows packed tokens take, so this loader has no "
                "length. Count the steps instead, or store the tokens with stoker.write_tokens."
            )
        return rows

    @property
    def _batch_rows(self) -> int:
        return self._facts["batch_size"] * self._facts["num_clones"]

    def __bool__(self) -> bool:
        return True

    def map(
        self, function: Callable[..., Batch], *, concurrency: int = 1, with_context: bool = False
    ) -> Self:
        """A view that also calls `function` on each batch. It shares the epoch and the position."""
        longer = copy.copy(self)
        longer._stages = (*self._stages, (Stage("map", function, with_context, "map"), concurrency))
        longer._plan(Place())
        return longer

    def __iter__(self) -> Stream[T]:
        return self._start()

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the augmentation of the loops that follow.

        Until it is called, each loop moves on to the next epoch by itself, also after `break`,
        `islice` or `zip`. A loop that is left after at most one batch is only a peek: it is no
        epoch, and changes no saved or loaded position. A loop has the epoch that is set when you
        ask for its first batch. A loaded position is kept if it is of this epoch, and is dropped
        otherwise.

        The parts of a mixture, and a worker's own files under `shard="files"`, have epochs of their
        own. There each loop goes on from where the one before stopped, so that every record is
        reached. A later epoch does so too, and an earlier one starts afresh.
        """
        self._cursor.set_epoch(whole("the epoch", epoch))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that the latest loop was handed, as plain values.

        As with torchdata's `StatefulDataLoader`, a state from within a loop gives the rest of that
        loop, and one from after its end gives the next. One from after a `break` gives the rest
        too. The state has a version, and does not count batches that were prefetched.

        Any worker's state serves all, with any batch size and number of workers. With
        `shard="files"` the number of workers must stay the same. A worker then goes on at once from
        its own state, but from another's it first reads its files as far as that one had come. So
        in a long run, save each worker's.
        """
        reading = _frameworks.reading_of(self)
        place = self._cursor.saved(reading, self._known_length())
        state = {
            "version": _STATE_VERSION,
            "seed": self._facts["seed"],
            "epoch": place.epoch,
            "position": place.position,
        }
        if place.origin != place.epoch:
            state |= {"origin": place.origin, "mixed_before": place.mixed_before}
        if place.task is not None and place.position is not None and place.rows is not None:
            state |= {"task": place.task, "rows": place.rows}
        if reading.last_batch is not None and place.batches > 0:
            state["batches"] = place.batches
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
        """Makes the next loop go on from a position that `state_dict` gave.

        It raises `StateMismatch` for another seed or `validation_split`. For a position within a
        loop, it also does so for other data or order settings.
        """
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
        self._current_worker(for_now=True)
        names = ("epoch", "origin", "mixed_before", "rows", "task", "batches")
        numbers = {key: whole(f"the state's {key}", state[key]) for key in names if key in state}
        place = Place(
            numbers["epoch"],
            numbers.get("origin", numbers["epoch"]),
            state["position"],
            numbers.get("mixed_before", 0),
            0 if state["position"] is None else numbers.get("rows"),
            numbers.get("task"),
            numbers.get("batches", 0),
        )
        # A state that does not fit is refused here, not in the loop, unless the number of workers
        # that it needs is yet to be found.
        if place.position is not None and (place.task is None or self._facts["own_files"]):
            self._native_plan(place).build(place).start(place.position, None).close()
        self._cursor.move_to(place, holds=place.batches > 0 and _frameworks.is_lightning())

    def statistics(self) -> dict[str, Any]:
        """The latest loop's busy and waiting time for each stage, and its `skipped` records.

        With a cache, `cache` has its hits and any `problem`. With packed rows, `tokens` counts the
        tokens, the padding, the documents, and the documents that were split.
        """
        if self._cursor.latest is None:
            raise ConfigError("the loader has no statistics before its first loop")
        statistics = dict(json.loads(self._cursor.latest.statistics()))
        if cache := self._passes.cache_statistics():
            statistics["cache"] = cache
        return statistics

    @property  # type: ignore[misc]
    def __class__(self) -> type[Self]:
        if _frameworks.is_being_prepared() and self.worker_replicas > 1:
            raise ConfigError(
                "accelerate would pass this loader over, and yet its schedulers and "
                "gather_for_metrics would take it for one that it has divided and padded. Give it "
                "a stoker.torch.DataLoader, of a data set or of a flow such as stoker.read makes."
            )
        return type(self)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A pickled loader keeps its position, and asks anew which worker it is."""
        found = ("_passes", "_encoder", "_facts", "_worker", "files", "num_records")
        return {name: value for name, value in self.__dict__.items() if name not in found}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        self.__dict__.update(kept)
        self._open()

    def _drawn(self, place: Place) -> tuple[list[int] | None, str]:
        """The records of a loop, where a sampler chooses them, and a fingerprint of that choice."""
        return None, ""

    def _native_plan(self, place: Place) -> Plan:
        task = self._worker.task if place.task is None else place.task
        settings = (place.seed(self._facts["seed"]), task, place.mixed_before, *self._drawn(place))
        passes, encoder = self._passes, self._encoder
        return Plan(lambda build: passes.chain(*settings, build.tokenizer(encoder)))

    def _plan(self, place: Place) -> Plan:
        plan = self._native_plan(place)
        if self._origins:
            plan = plan.then(_core.Chain.add_origins)
        for stage, concurrency in self._stages:
            plan = plan.then_call(stage, concurrency)
        return plan

    def _next_place(self) -> Place:
        return self._cursor.next_place()

    def _own_place(self, place: Place) -> Place:
        """With files of its own, a worker finds its position by reading as far as another had."""
        if not self._facts["own_files"]:
            return place
        own = replace(place, task=self._worker.task)
        if place.task in (None, own.task) or place.position is None or place.rows is None:
            return own
        if not (self._facts["skips"] or self._facts["regroups"]):
            seed = place.seed(self._facts["seed"])
            return replace(own, position=self._passes.position_after(seed, place.rows))
        # Only whole batches show how many records those rows took.
        with self._native_plan(own).build(own).start(None, lambda _: None) as stream:
            for _ in itertools.islice(stream, place.rows // self._batch_rows):
                pass
            return replace(own, position=stream.save())

    def _start(self, begin: Callable[[Plan, Place], Stream[Any]] | None = None) -> Stream[Any]:
        """`begin` may add stages, which a state does not count as delivered."""
        worker, wanted = self._current_worker(), self._next_place()
        place = self._own_place(wanted)
        plan = self._plan(place)
        stream = begin(plan, place) if begin else self._run(plan.build(place))
        self._cursor.begin(place, stream._running, self._batch_rows)
        moves = self._cursor.moves

        def renewal() -> Stream[Any] | None:
            self._next_place()  # A sampler of the user's may have been given another epoch.
            is_stale = self._cursor.moves != moves or self._current_worker() != worker
            return self._start(begin) if is_stale else None

        stream._renewal = renewal
        return stream

    def _run(self, build: Build) -> Stream[Any]:
        return build.start(build.place.position, self._on_skip)

    def _sent_ahead(self, plan: Plan, to_device: Stage, ahead: int | None = None) -> Plan:
        capacity = ahead or self._facts["prefetch_capacity"] or 2
        return plan.then_call(to_device).then(lambda chain: chain.prefetch(capacity))


class Loader(BaseLoader[Batch]):
    """Batches, as dictionaries of NumPy arrays on the pipeline's own memory.

    ```python
    for batch in stoker.Loader("flowers/", batch_size=64, num_epochs=90):
        print(batch["image"].shape, batch["label"])
    ```

    The options and their defaults are the command line's, and `config="run.yaml"` reads them from a
    file. So a loader augments, shuffles and **never ends**, unless it has `num_epochs` or
    `is_training=False`. Its first loop gives the bytes that `stoker dump` writes. Relative paths
    start from the folder in which the loader was made.

    It reads the training split of data that has several. `split="val"`, or that split's own folder,
    gives one epoch in order, with no augmentation and with the labels of the training split.
    `is_training=False` alone gives the test or validation split. Data other than labelled images
    gives its own fields, and `features` chooses among them.

    These arguments are only for Python:

    - `origins=True` adds the fields `file`, which is an index into `files`, and `record`.
    - `on_skip` is called with the `DataError` of each record that `on_error="skip"` skips. By
      default the first 20 go to the logger "stoker".
    - `tokenizer` turns text into tokens, which `sequence_length` packs into rows.

    **Tokenizers.** One of transformers or tokenizers is used with the special tokens that it puts
    around a text, and without its truncation or padding. One of transformers also gives the default
    `eos_token`. So does one of tokenizers that puts nothing after a text, if it has just one of
    `<|endoftext|>`, `<|end_of_text|>`, `</s>` and `<eos>`. With tokenizers 1.0, call
    `tokenizers.set_max_threads(1)`, since Stoker then calls it on every core. One of tiktoken has
    `<|endoftext|>` as its default `eos_token`, and that name within a text stays text. A function
    must return a list or an array of ids for each text of a list. It is first tried on one text of
    Stoker's, by which a saved state recognises it.

    **Memory.** The arrays are writable, and stay valid for as long as they are referenced.
    `torch.from_dlpack` and `jax.dlpack.from_dlpack` take them without a copy, except for bfloat16,
    which only `stoker.torch` and `stoker.jax` pass on. A field of the type `string` is a list of
    `str`.

    **Loops.** Each loop starts a pipeline, and stops it when the loop is left. `cache="memory"`
    lasts from loop to loop. `len(loader)` is the number of batches in one loop. It is a `TypeError`
    if the loader is endless, skips bad records, has `shard="files"`, packs tokens that have no
    index, or samples or watches Lc0's chunks. A process that is forked after a pipeline has run, or
    after `len` has counted records, gets an `Error` from any pipeline. Use `spawn`: a loader can be
    pickled.

    **Workers.** Unless `worker_replicas` and `task` are given, the first of these that is present
    when a loop starts decides them. `worker_replicas=1` reads everything.

    1. The rank and the world size of `torch.distributed`'s process group.
    2. torchrun's `RANK` and `WORLD_SIZE`.
    3. Open MPI's `OMPI_COMM_WORLD_RANK` and `OMPI_COMM_WORLD_SIZE`.
    4. `SLURM_PROCID` and `SLURM_STEP_NUM_TASKS`, which Slurm's `srun` sets.
    5. `TF_CONFIG`, in which the chief comes before the workers. An evaluator stands alone.

    `batch_size` is for each worker. Every worker gets the same number of batches, and no record is
    repeated to make that so. The last global batch is spread evenly instead, and takes records from
    the one before if a worker would get none. So a batch is empty only if the batch size is 1, if
    there are fewer records than workers, or if all of it was skipped. `drop_remainder=True` avoids
    the first case. Workers on one machine divide its cores and memory.

    With `shard="files"` the workers' epochs differ in length, so training needs
    `num_epochs="endless"` and a count of steps.
    """
