"""The chain of verbs. Each returns a longer chain, and leaves the one that it was called on."""

import os
import pathlib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar, overload

from numpy.typing import NDArray

from stoker import _core
from stoker._arguments import Auto, Path, auto_or_whole, one_of, whole
from stoker._collate import SharedCollate
from stoker._collate import collate as stack
from stoker._core import Recipe, Record
from stoker._cursor import Cursor, Place, unchanged
from stoker._errors import ConfigError
from stoker._operator import Operator
from stoker._options import as_flags
from stoker._plan import Build, Plan
from stoker._stages import Stage
from stoker._stream import OnSkip, Stream
from stoker._tokenizer import encoder_of

Batch: TypeAlias = dict[str, NDArray[Any]]
T = TypeVar("T", covariant=True)
Out = TypeVar("Out")


# What a loop after the first puts before its saved state: its origin and `mixed_before`.
_LABEL = re.compile(r"stoker-loop 1 (\d{1,19}) (\d{1,19})\n")


def _share(
    size: int, clones: int, replicas: int | None, task: int | None, drop_remainder: bool
) -> Callable[[Build], tuple[int, int, int, int, bool]]:
    """Each run asks anew which worker this is."""
    rows = (whole("the batch size", size, 1), whole("num_clones", clones, 1))

    def settings(build: Build) -> tuple[int, int, int, int, bool]:
        worker = build.worker(task, replicas)
        return (*rows, worker.replicas, worker.task, bool(drop_remainder))

    return settings


class Flow(Generic[T]):
    """A pipeline that has not started. Each of its methods returns a new flow.

    It can be started any number of times, with the same result for the same seed. Each loop over it
    is a new epoch, which `set_epoch` can choose. The methods are those of the C++ library, with
    keyword arguments, and without `share`, `replicate` and `fan_out`.

    The functions of `map`, `filter` and `flat_map` run on `concurrency` threads, and the order is
    kept. With `with_context` they get a `Context` too, which is where their random numbers must
    come from if a run is to be repeated or resumed. They share the GIL with your loop, so
    `concurrency` helps those that release it, as NumPy, Pillow and waiting do. The pipeline's own
    threads never take the GIL.

    An exception from a function reaches the loop in order, as the same object, with its traceback
    and a note that names the record.

    Elements are taken ahead and are not copied, so a function must not reuse its arrays. The memory
    budget sees only bytes, text and objects that have `nbytes`.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._cursor = Cursor()
        self._cursor.carry = plan.carry

    def map(
        self,
        function: Callable[..., Out],
        *,
        concurrency: int = 1,
        with_context: bool = False,
        name: str = "map",
    ) -> "Flow[Out]":
        """Replaces each element by what `function` returns for it."""
        if isinstance(function, Recipe):
            raise ConfigError("a recipe decodes records: those of read, or of from_records")
        return Flow(self._plan.then_call(Stage("map", function, with_context, name), concurrency))

    def filter(
        self,
        keep: Callable[..., object],
        *,
        concurrency: int = 1,
        with_context: bool = False,
        name: str = "filter",
    ) -> Self:
        """Keeps the elements for which `keep` is true."""
        stage = Stage("filter", keep, with_context, name)
        return type(self)(self._plan.then_call(stage, concurrency))

    def flat_map(
        self,
        function: Callable[..., Iterable[Out]],
        *,
        concurrency: int = 1,
        with_context: bool = False,
        name: str = "flat_map",
    ) -> "Flow[Out]":
        """Replaces each element by all that `function` returns or yields for it."""
        stage = Stage("flat_map", function, with_context, name)
        return Flow(self._plan.then_call(stage, concurrency))

    def through(
        self, make: Callable[[], Operator[T, Out]], *, name: str = "operator"
    ) -> "Flow[Out]":
        """Adds a stage that keeps state. Each start calls `make` for a new `Operator`."""
        return Flow(self._plan.then_operator(make, name))

    def shuffle(
        self, *, capacity: Auto = "auto", min_after_dequeue: int = 1024, seed: int | None = None
    ) -> Self:
        """Draws each element from the first `min_after_dequeue + 1`, within its epoch.

        A source with random access is permuted fully instead, if only maps stand between.
        """
        settings = (
            auto_or_whole("capacity", capacity, 2**63),
            whole("min_after_dequeue", min_after_dequeue),
        )
        chosen = None if seed is None else whole("seed", seed)
        add = self._plan.before_maps if self._plan.permutable else self._plan.then_build
        return type(self)(add(lambda build: build.chain.shuffle(*settings, build.seed(chosen))))

    def batch(
        self,
        size: int,
        *,
        drop_remainder: bool = False,
        collate: Callable[[list[Any]], Any] = stack,
    ) -> "Flow[Any]":
        """Hands each `size` elements to `collate`, across epochs. Only the last can be fewer.

        By default it stacks numbers and arrays, inside dictionaries and tuples. Unlike
        `batch_share`, it ignores the launcher.
        """
        return self.batch_share(
            size, worker_replicas=1, drop_remainder=drop_remainder, collate=collate
        )

    def batch_share(
        self,
        batch_size: int,
        *,
        num_clones: int = 1,
        worker_replicas: int | None = None,
        task: int | None = None,
        drop_remainder: bool = False,
        collate: Callable[[list[Any]], Any] = stack,
    ) -> "Flow[Any]":
        """One worker's part of each global batch. By default the launcher says which.

        The maps just before it, and the fetching of `from_values`, run on this worker's elements
        alone. Every worker runs any other stage on all of them.
        """
        share = _share(batch_size, num_clones, worker_replicas, task, drop_remainder)
        plan = self._plan.before_maps(lambda build: build.chain.share(*share(build)))
        plan = plan.then_build(lambda build: build.chain.batch(*share(build)))
        collate = SharedCollate() if collate is stack else collate
        return Flow(
            plan if collate is list else plan.then_call(Stage("map", collate, False, "collate"))
        )

    def prefetch(self, capacity: int) -> Self:
        """Keeps up to `capacity` elements ready at this point."""
        count = whole("the prefetch capacity", capacity, 1)
        return type(self)(self._plan.then(lambda chain: chain.prefetch(count)))

    def start(
        self,
        *,
        seed: int | None = None,
        state: str | None = None,
        threads: Auto = "auto",
        memory_budget: int | str = "auto",
        on_error: Literal["fail", "skip"] = "fail",
        max_errors: int = 100,
        on_skip: OnSkip | None = None,
    ) -> Stream[T]:
        """Starts the work, from the beginning or from what `Stream.save` returned.

        `memory_budget` is in bytes, or as "512M". Each skipped record goes to `on_skip`, and by
        default the first few go to the logger "stoker".
        """
        settings = (
            auto_or_whole("threads", threads),
            None if memory_budget == "auto" else str(memory_budget),
            one_of("on_error", on_error, "fail", "skip") == "skip",
            whole("max_errors", max_errors),
        )
        place = Place(position=state)
        if isinstance(state, str) and (label := _LABEL.match(state)):
            place = Place(0, int(label[1]), state[label.end() :], int(label[2]))
        chosen = None if seed is None else whole("seed", seed)
        return _run(self._plan, place, chosen, settings, on_skip)

    def __iter__(self) -> Stream[T]:
        """Starts the next epoch, with the default settings. The first is what `start` gives."""
        return self._loop(self._plan)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the random numbers of the loops that follow."""
        self._cursor.set_epoch(whole("the epoch", epoch))

    def _loop(self, plan: Plan, read_ahead: int = 0) -> Stream[Any]:
        """`plan` is this flow's, perhaps with more stages. A peek may `read_ahead`."""
        try:
            place = self._cursor.next_place()
        except ConfigError:  # What cannot save its position cannot go on from it.
            self._cursor.carry = None
            place = self._cursor.next_place()
        stream = _run(plan, place)
        self._cursor.begin(place, stream._running, read_ahead=read_ahead)
        moves = self._cursor.moves
        stream._renewal = lambda: (
            None if self._cursor.moves == moves else self._loop(plan, read_ahead)
        )
        return stream


def _run(
    plan: Plan,
    place: Place,
    seed: int | None = None,
    settings: tuple[int, str | None, bool, int] = (0, None, False, 100),
    on_skip: OnSkip | None = None,
) -> Stream[Any]:
    build = plan.build(place)
    if place.origin > 0:
        seed = place.seed((build.first_seed or 0) if seed is None else seed)
    build.chain.configure(seed, *settings)
    stream = build.start(place.position, on_skip)
    if place.origin > 0 or place.mixed_before > 0:
        stream._label = f"stoker-loop 1 {place.origin} {place.mixed_before}\n"
    return stream


class Samples:
    """Records that are yet to be decoded, straight into their batch."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def mix(self, *, mixup_alpha: float = 0, cutmix_alpha: float = 0) -> "Samples":
        """Mixup and CutMix. Batches gain the fields `second_label` and `label_weight`."""
        return Samples(self._plan.then(lambda chain: chain.mix(mixup_alpha, cutmix_alpha)))

    def bucket(self, boundaries: Iterable[int], *, field: str = "") -> "Samples":
        """Makes each global batch of about one length: that of `field`, or the first that varies.

        `[16, 64]` makes three buckets: below 16, below 64, and the rest. The length is the field's
        first varying axis, so this works on text, bytes and the heights of decoded images too. A
        `Loader` has it as `bucket_boundaries` and `bucket_by`.

        Each record still comes once an epoch, because what the buckets hold at its end is batched
        in their order. A state resumes only with the same global batch size, and a skipped record
        leaves its batch short. Every worker reads every record, to learn its length.
        """
        lengths = [whole("a boundary", boundary, most=2**62) for boundary in boundaries]
        return Samples(self._plan.then(lambda chain: chain.bucket(lengths, field)))

    def batch(self, size: int, *, drop_remainder: bool = False) -> Flow[Batch]:
        """Batches of `size`, across epochs. A recipe's have the fields `image` and `label`."""
        return self.batch_share(size, worker_replicas=1, drop_remainder=drop_remainder)

    def batch_share(
        self,
        batch_size: int,
        *,
        num_clones: int = 1,
        worker_replicas: int | None = None,
        task: int | None = None,
        drop_remainder: bool = False,
    ) -> Flow[Batch]:
        """One worker's rows of each global batch. By default the launcher says which."""
        share = _share(batch_size, num_clones, worker_replicas, task, drop_remainder)
        return Flow(self._plan.then_build(lambda build: build.chain.batch(*share(build))))


class Dataset(Flow[Record]):
    """A flow of records, which a recipe can decode without Python."""

    def shard_files(
        self, *, worker_replicas: int | None = None, task: int | None = None
    ) -> "Dataset":
        """Reads only one worker's files, others in each epoch. By default the launcher says which.

        It is for data that not every worker should read. Follow it with `batch`. The workers then
        have different numbers of batches in an epoch.
        """

        def step(build: Build) -> None:
            worker = build.worker(task, worker_replicas)
            build.chain.shard_files(worker.replicas, worker.task)

        plan = self._plan.then_build(step)
        return Dataset(replace(plan, carry=unchanged) if plan.is_endless else plan)

    def shuffle_globally(self, *, seed: int | None = None) -> "Dataset":
        """Permutes all the records each epoch. It must come first, on files that can seek."""
        chosen = None if seed is None else whole("seed", seed)
        plan = self._plan.then_build(lambda build: build.chain.shuffle_globally(build.seed(chosen)))
        return Dataset(plan)

    def sample(
        self, weights: Iterable[float] | None = None, *, repeats: int = 1, seed: int | None = None
    ) -> "Dataset":
        """Draws each epoch's records, in place of a shuffle. It needs what `shuffle_globally` does.

        With `weights`, one for each record in the stored order, it draws with replacement. Each
        draw comes `repeats` times in a row, with other random numbers each time.
        """
        settings = (
            None if weights is None else [float(weight) for weight in weights],
            whole("repeats", repeats, 1),
        )
        chosen = None if seed is None else whole("seed", seed)
        plan = self._plan.then_build(lambda run: run.chain.sample(*settings, run.seed(chosen)))
        return Dataset(plan)

    def features(
        self, specification: str, *, recipe: Recipe | None = None, concurrency: Auto = "auto"
    ) -> Samples:
        """Takes the fields that `specification` names. `recipe` decodes those that are images.

        They are features of tf.Examples and tf.SequenceExamples, files of a tar's samples, columns
        of a table, or fields of arrays. `stoker inspect` shows what there is. A `Loader` takes the
        same text as `features`. It is a list of `name:type[shape] pad P=default`, such as
        `"fare:float32=0, stops:int64[?]=[], jpg:image, json.meta.score:float32"`.

        - The **name** is as it is stored, and becomes the field's name. In a tar, `json.a.b` goes
          inside the sample's `.json`.
        - The **type** of a number is `bool`, `int8` to `int64`, `uint8` to `uint64`, `float16`,
          `bfloat16`, `float32` or `float64`. A number that the type cannot hold makes a bad record.
          In a tar, a number is a file's text.
        - The type `bytes` is uint8. So is `string`, which must be UTF-8, and reaches Python as
          `str`.
        - The type `image` is decoded to RGB. The images of one sample get the same random numbers.
        - The types `mask`, `boxes` and `keypoints` follow the first image. Beside boxes, each list
          must have a value for each box, and loses those of the boxes that are dropped. A mask that
          is given as an `image` is refused.
        - The **shape** is left out for one value. Otherwise it is like `[3]` or `[28,28]`, or has
          one axis that varies, as `[?]` and `[?,4]` do.
        - The **pad** value is for numbers whose shape varies, as in `labels:int64[?] pad -100`. It
          is 0 by default.
        - The **default** is for a feature that is missing or empty. It is one value that fills the
          shape, or a list such as `[1,2]` or `[]`. Without one, a missing feature is a bad record.

        A name is looked for among the features or the context, and then among the feature lists. A
        list's first axis is its steps: `[?]` for one value in each, `[?,10]` for ten, and `[?,?]`
        for numbers whose count varies.

        A field that varies is padded to the largest in its batch, by the stage `pad`, which works
        on several batches at once. Bytes have their length as one more axis. The field `NAME_shape`
        has each row's true shape in int64, so `tokens_shape[:, 0]` are the lengths. For `bytes`
        with a shape, `NAME_lengths` has the length of each string, and for `[?,?]` that of each
        step.

        `stoker train` and `eval` take labelled images, so features are for `bench`, `dump` and a
        trainer of your own.
        """
        if not specification:
            raise ConfigError("the specification names no feature")
        count = auto_or_whole("concurrency", concurrency)
        return Samples(self._plan.then(lambda chain: chain.features(specification, recipe, count)))

    def as_stored(self) -> Samples:
        """Rows as their fields, a line as `text`, and other records as `bytes`."""
        return Samples(self._plan.then(lambda chain: chain.features("", None, 0)))

    def tokenize(
        self,
        tokenizer: Any = None,
        *,
        eos_token: int | Literal["none"] | None = None,
        text_field: str | None = None,
        prompt_field: str | None = None,
        mask_prompts: bool = True,
    ) -> "Dataset":
        """Replaces each record by its tokens, as the field `input_ids`. Ids need no tokenizer.

        The options are those of a `Loader`.
        """
        options = {"eos_token": eos_token, "text_field": text_field, "prompt_field": prompt_field}
        return Dataset(
            self._tokens(_core.tokenize, tokenizer, mask_prompts=mask_prompts, **options)
        )

    def pack(
        self,
        sequence_length: int,
        *,
        tokenizer: Any = None,
        packing: Literal["concat", "first_fit"] = "concat",
        shift_labels: bool = False,
        pad_token: int = 0,
        eos_token: int | Literal["none"] | None = None,
        text_field: str | None = None,
        prompt_field: str | None = None,
        mask_prompts: bool = True,
    ) -> "Rows":
        """Replaces documents by rows of tokens. The options are those of a `Loader`.

        To mix data sets by their tokens, pack each, and give the results to `mix_by_weight`.
        """
        options = {
            "sequence_length": whole("sequence_length", sequence_length, 1),
            "packing": packing,
            "shift_labels": shift_labels,
            "pad_token": pad_token,
            "eos_token": eos_token,
            "text_field": text_field,
            "prompt_field": prompt_field,
            "mask_prompts": mask_prompts,
        }
        return Rows(self._tokens(_core.pack, tokenizer, **options))

    def _tokens(self, verb: Callable[..., None], tokenizer: Any, **options: object) -> Plan:
        flags, encoder = as_flags(None, options), encoder_of(tokenizer)
        return self._plan.then_build(
            lambda build: verb(build.chain, flags, build.tokenizer(encoder))
        )

    def cache(self, folder: Path | None = None, *, image_size: int = 0) -> "Dataset":
        """Keeps the images that a recipe decodes, capped in size, in memory or in a folder."""
        place = "" if folder is None else os.fspath(pathlib.Path(os.fsdecode(folder)).absolute())
        cache = _core.Cache(place, whole("image_size", image_size, most=2**16))
        return Dataset(self._plan.then(lambda chain: chain.cache(cache)))

    @overload
    def map(  # type: ignore[overload-overlap]  # A recipe can be called too.
        self,
        function: Recipe,
        *,
        concurrency: Auto = "auto",
        channels: int = 0,
        labels_offset: int = 0,
        num_classes: int = 0,
    ) -> Samples: ...

    @overload
    def map(
        self,
        function: Callable[..., Out],
        *,
        concurrency: int = 1,
        with_context: bool = False,
        name: str = "map",
    ) -> Flow[Out]: ...

    def map(self, function: Recipe | Callable[..., Out], **options: Any) -> Samples | Flow[Out]:
        """Decodes labelled images by one of `stoker.image`'s recipes, or calls a function."""
        if isinstance(function, Recipe):
            return self._decode(function, **options)
        return super().map(function, **options)

    def _decode(
        self,
        recipe: Recipe,
        concurrency: Auto = "auto",
        channels: int = 0,
        labels_offset: int = 0,
        num_classes: int = 0,
    ) -> Samples:
        settings = (
            whole("channels", channels, most=3),
            whole("labels_offset", labels_offset, -(2**31), 2**31),
            whole("num_classes", num_classes, most=2**62),
            auto_or_whole("concurrency", concurrency),
        )
        return Samples(self._plan.then(lambda chain: chain.decode(recipe, *settings)))


class Rows(Dataset):
    """Rows of tokens, with the fields `input_ids`, `labels`, `position_ids` and `segment_ids`."""

    def batch_share(
        self,
        batch_size: int,
        *,
        num_clones: int = 1,
        worker_replicas: int | None = None,
        task: int | None = None,
        drop_remainder: bool = False,
        collate: Callable[[list[Any]], Any] = stack,
    ) -> Flow[Batch]:
        """One worker's rows of each global batch. By default the launcher says which."""
        if collate is not stack:
            raise ConfigError(
                "rows of tokens are batched natively. Call map on the batches, and give a "
                "DataLoader those with batch_size=None."
            )
        return self.as_stored().batch_share(
            batch_size,
            num_clones=num_clones,
            worker_replicas=worker_replicas,
            task=task,
            drop_remainder=drop_remainder,
        )

    def as_stored(self) -> Samples:
        return Samples(self._plan.then(_core.token_rows))
