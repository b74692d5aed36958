"""One flow made of several."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, overload

from stoker import _core
from stoker._arguments import whole
from stoker._cursor import unchanged, with_longer_mix
from stoker._errors import ConfigError
from stoker._flow import Dataset, Flow, Rows
from stoker._plan import Build, Plan

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


def _joined(
    verb: str, parts: Sequence[Flow[Any]], join: Callable[[list[_core.Chain], Build], _core.Chain]
) -> Plan:
    for part in parts:
        if not isinstance(part, Flow):
            raise ConfigError(
                f"{verb} takes flows, such as read and from_values give, and not "
                f"a {type(part).__name__}"
            )

    def source(build: Build) -> _core.Chain:
        own = build.place
        build.place = replace(own, mixed_before=0)  # It is the outermost mix that grows longer.
        chains = [part._plan.add_to(build) for part in parts]
        build.place = own
        return join(chains, build)

    endless = [part._plan for part in parts if part._plan.is_endless]
    carry = unchanged if any(plan.carry for plan in endless) else None
    return Plan(source, is_endless=bool(endless), carry=carry).then(lambda _: None)


def _merged(parts: Sequence[Flow[Any]], plan: Plan) -> Flow[Any]:
    kind = next(k for k in (Rows, Dataset, Flow) if all(isinstance(part, k) for part in parts))
    return kind(plan)


@overload
def mix_by_weight(
    parts: Iterable[tuple[Dataset, float]], *, length: int | None = None
) -> Dataset: ...
@overload
def mix_by_weight(
    parts: Iterable[tuple[Flow[T], float]], *, length: int | None = None
) -> Flow[T]: ...
def mix_by_weight(
    parts: Iterable[tuple[Flow[Any], float]], *, length: int | None = None
) -> Flow[Any]:
    """Draws each element from one of the flows, by their weights. Shuffle each beforehand.

    One that ends leaves the rest to the others. It ends with the last, or after `length` elements.
    If a part is endless, each loop goes on from the one before. A mix of data sets is a data set.
    """
    pairs = list(parts)
    if not all(isinstance(pair, Sequence) and len(pair) == 2 for pair in pairs):
        raise ConfigError("mix_by_weight takes pairs of a flow and a weight")
    flows = [flow for flow, _ in pairs]
    weights = [float(weight) for _, weight in pairs]
    most = _core.endless if length is None else whole("length", length, 1)

    def join(chains: list[_core.Chain], build: Build) -> _core.Chain:
        end = min(build.place.mixed_before + most, _core.endless)
        return _core.mix_by_weight(chains, weights, end)

    plan = _joined("mix_by_weight", flows, join)
    if plan.is_endless:
        carry = unchanged if length is None else with_longer_mix
        plan = replace(plan, is_endless=length is None, carry=carry)
    return _merged(flows, plan)


def _listed(verb: str, parts: Iterable[Flow[T]]) -> list[Flow[T]]:
    if isinstance(parts, Flow):  # To iterate over it would run it.
        raise ConfigError(f"{verb} takes a list of flows")
    return list(parts)


@overload
def concat(parts: Iterable[Dataset]) -> Dataset: ...
@overload
def concat(parts: Iterable[Flow[T]]) -> Flow[T]: ...
def concat(parts: Iterable[Flow[Any]]) -> Flow[Any]:
    """All of the first flow, with all its epochs, then all of the second, and so on.

    Only the last may be endless. A concat of data sets is a data set.
    """
    flows = _listed("concat", parts)
    return _merged(flows, _joined("concat", flows, lambda chains, _: _core.concat(chains)))


@overload
def zip(first: Flow[T], second: Flow[U], /) -> Flow[tuple[T, U]]: ...
@overload
def zip(first: Flow[T], second: Flow[U], third: Flow[V], /) -> Flow[tuple[T, U, V]]: ...
@overload
def zip(*parts: Flow[Any]) -> Flow[tuple[Any, ...]]: ...
@overload
def zip(**named: Dataset) -> Dataset: ...
def zip(*parts: Flow[Any], **named: Dataset) -> Flow[Any]:
    """Tuples of the first elements of all the flows, then of the second ones, and so on.

    The flows must have the same length, and each must have one order: it is neither shuffled nor
    mixed, and reads several files only with `interleave=1`. Shuffle the zip instead.

    Data sets that are given by name make one data set with the fields of all:
    `zip(source=a, target=b)` has `source/text` and `target/text`.

    `from stoker import *` leaves this name out, since it would hide the built-in.
    """
    if not named:
        return Flow(_joined("zip", parts, lambda chains, _: _core.zip(chains)))
    datasets = list(named.values())
    if parts or not all(isinstance(part, Dataset) for part in datasets):
        raise ConfigError("zip takes either flows, or data sets that all have names")
    names = list(named)
    return Dataset(_joined("zip", datasets, lambda chains, _: _core.zip_datasets(chains, names)))
