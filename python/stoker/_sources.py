"""Where a chain of verbs begins."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, Protocol, TypeVar, Unpack

from stoker import _core
from stoker._arguments import Auto, Epochs, Paths, auto_or_whole, epochs, here, one_of, paths, whole
from stoker._core import Record
from stoker._errors import ConfigError
from stoker._flow import Dataset, Flow
from stoker._option_types import ReadingOptions
from stoker._options import as_flags
from stoker._plan import Build, Plan
from stoker._stages import Stage, feed

T = TypeVar("T", covariant=True)


class Indexed(Protocol[T]):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> T: ...


def log_passed_over(data: _core.Data) -> None:
    if notice := data.passed_over_notice():
        logging.getLogger("stoker").warning("%s", notice)


def read(
    data: Paths,
    *,
    num_epochs: Epochs = 1,
    interleave: int = 16,
    num_readers: Auto = "auto",
    split: str = "auto",
    **reading: Unpack[ReadingOptions],
) -> Dataset:
    """The records of files, folders, globs, `name@N`, `{000..127}` ranges, URLs or commands.

    `split` chooses where there are several: by default the training split, or "all".
    """
    settings = (
        epochs(num_epochs),
        whole("interleave", interleave, 1),
        auto_or_whole("num_readers", num_readers),
    )
    if unknown := reading.keys() - ReadingOptions.__annotations__.keys():
        raise TypeError(f"read() has no option {min(unknown)!r}")
    found = _core.open_data(paths(data), split, as_flags(None, reading), here())
    log_passed_over(found)
    return Dataset(Plan(lambda _: _core.read(found, *settings), is_endless=num_epochs == "endless"))


def from_values(values: Indexed[T], *, num_epochs: Epochs = 1, num_readers: int = 1) -> Flow[T]:
    """The items of anything with a length and an index: a list, an array, a PyTorch Dataset.

    `num_readers` threads fetch them. A saved state recognises them by their number alone.
    """
    if not (hasattr(values, "__len__") and hasattr(values, "__getitem__")):
        raise ConfigError(
            f"a {type(values).__name__} has no length or no index, so it is for from_iterable"
        )
    count = epochs(num_epochs)
    indices = Plan(
        lambda _: _core.indices(len(values), count),
        permutable=True,
        is_endless=count == _core.endless,
    )
    readers = whole("num_readers", num_readers, 1, 4096)
    return Flow(indices.then_call(Stage("map", values.__getitem__, False, "get"), readers))


def from_iterable(
    values: Iterable[T] | Callable[[], Iterable[T]], *, capacity: int = 256
) -> Flow[T]:
    """What an iterable gives, or the one that a function returns, such as a generator function.

    One thread takes up to `capacity` elements ahead, and may wait for as long as it likes. So an
    element must not be changed once it has been yielded. This is a live source: it has no epochs,
    and its pipeline cannot save its position. Closing the pipeline drops the elements that were
    taken, and the one that the thread was waiting for.
    """
    if not (isinstance(values, Iterable) or callable(values)):
        raise ConfigError(f"{values!r} is neither iterable nor a function")
    room = whole("capacity", capacity, 1)
    started = False

    def source(build: Build) -> _core.Chain:
        nonlocal started
        if started and isinstance(values, Iterator):
            raise ConfigError(
                "this iterator has fed a pipeline already. Give from_iterable a function that "
                "makes a new one, such as the generator function itself."
            )
        started |= not build.trial
        inlet = _core.Inlet(room)
        make = (lambda: values) if isinstance(values, Iterable) else values
        build.add_thread("source", feed, inlet, make)
        return inlet.chain()

    return Flow(Plan(source))


def _as_record(value: Record | bytes | tuple[bytes, int]) -> Record:
    if isinstance(value, Record):
        return value
    data, label = value if isinstance(value, tuple) else (value, 0)
    if not isinstance(data, bytes):
        data = memoryview(data).tobytes()
    return Record(data, label)


def from_records(
    flow: Flow[Record | bytes | tuple[bytes, int]],
    *,
    encoding: Literal["image", "example", "pixels"] = "image",
    shape: Sequence[int] = (),
    class_names: Sequence[str] = (),
) -> Dataset:
    """Records of your own, as bytes or (bytes, label), for the recipes to decode.

    They are image files, serialised tf.Examples, or raw pixels in a `shape` of height, width and
    channels.
    """
    if not isinstance(flow, Flow):
        raise ConfigError("from_records takes a flow, such as from_values or from_iterable gives")
    one_of("encoding", encoding, "image", "example", "pixels")
    if len(shape) != (3 if encoding == "pixels" else 0):
        raise ConfigError("raw pixels, and only they, need a shape: (height, width, channels)")
    settings = (encoding, [whole("shape", side, 1, 2**16) for side in shape], list(class_names))
    records = flow._plan.then_call(Stage("map", _as_record, False, "records"))
    return Dataset(records.then(lambda chain: chain.to_records(*settings)))
