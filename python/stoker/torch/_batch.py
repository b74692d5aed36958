"""A tuple of tensors with names."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self


class Batch(tuple[Any, ...]):
    """A tuple of tensors that also knows their names: `images, labels = batch`, `batch["image"]`,
    or `model(**batch)`.

    The names belong to its class, as a named tuple's do. So it keeps them when a framework makes
    another of its type, as with the tensors on a device.
    """

    __slots__ = ()
    fields: ClassVar[tuple[str, ...]] = ()

    def __new__(cls, tensors: Iterable[Any], fields: Iterable[str] = ()) -> Self:
        return tuple.__new__(_class_with(tuple(fields)), tensors)  # type: ignore[return-value]

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.fields:
            raise KeyError(f"the batch has no field {key!r}, only {', '.join(self.fields)}")
        return super().__getitem__(self.fields.index(key))

    def __getattr__(self, name: str) -> Any:
        if name not in self.fields:
            raise AttributeError(f"the batch has no field {name!r}, only {', '.join(self.fields)}")
        return self[name]

    def __contains__(self, key: object) -> bool:
        return key in self.fields if isinstance(key, str) else super().__contains__(key)

    def keys(self) -> tuple[str, ...]:
        return self.fields

    def values(self) -> tuple[Any, ...]:
        return tuple(self)

    def items(self) -> Iterator[tuple[str, Any]]:
        return zip(self.fields, self, strict=False)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self.fields else default

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (tuple(self), self.fields)


class _Named(Batch):
    """What frameworks look for in a named tuple, and how they make one."""

    __slots__ = ()

    def __new__(cls, *values: Any) -> Self:
        # Those that take it for a plain tuple pass one iterable. A single field is a tensor, or a
        # list of strings.
        is_iterable = len(values) == 1 and (len(cls.fields) > 1 or isinstance(values[0], Iterator))
        return tuple.__new__(cls, values[0] if is_iterable else values)

    @classmethod
    def _make(cls, values: Iterable[Any]) -> Self:
        return tuple.__new__(cls, values)

    def _asdict(self) -> dict[str, Any]:
        return dict(self.items())


@functools.cache
def _class_with(fields: tuple[str, ...]) -> type[Batch]:
    return type("Batch", (_Named,), {"__slots__": (), "fields": fields, "_fields": fields})
