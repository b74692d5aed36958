"""What Stoker raises. An exception from a function of yours arrives as itself."""


class Error(RuntimeError):
    """The base of the others."""

    __module__ = "stoker"


class ConfigError(Error, ValueError):
    """The settings cannot work: a value out of range, or a pattern without a match."""

    __module__ = "stoker"


class StateMismatch(ConfigError):  # noqa: N818 - as in C++
    """A saved state is whole, but belongs to other data, order settings or stages."""

    __module__ = "stoker"


class Cancelled(Error):  # noqa: N818 - as in C++
    """The pipeline was closed before it could deliver what was asked for."""

    __module__ = "stoker"


class DataError(Error):
    """One record is bad. It is the only error that on_error="skip" steps over.

    Raise it from your own functions too. Among several workers, a whole batch is never skipped. The
    attributes are None where they are not known.
    """

    __module__ = "stoker"

    file: str | None = None
    record: int | None = None
    offset: int | None = None


def add_note(error: BaseException, note: str) -> None:
    """Its own `add_note` sets an attribute, which a frozen exception would refuse."""
    error.__dict__.setdefault("__notes__", []).append(note)


def describe(error: BaseException) -> str:
    """Its message and its notes, on one line."""
    return " ".join([str(error), *(f"({note})" for note in getattr(error, "__notes__", ()))])
