"""An input pipeline that keeps a model fed.

`Loader` takes the command line's flags. `read`, `from_values` and `from_iterable` begin a chain of
verbs. `stoker.torch` and `stoker.jax` bring the batches to those frameworks' devices.
"""

import importlib
from typing import TYPE_CHECKING

from stoker import image
from stoker._collate import collate
from stoker._combine import concat, mix_by_weight
from stoker._combine import zip as zip  # It is not in __all__, where it would hide the built-in.
from stoker._core import Record
from stoker._core import version as __version__
from stoker._errors import Cancelled, ConfigError, DataError, Error, StateMismatch
from stoker._flow import Batch, Dataset, Flow, Rows, Samples
from stoker._loader import Loader
from stoker._operator import Operator
from stoker._option_types import Options
from stoker._sources import from_iterable, from_records, from_values, read
from stoker._stages import Context
from stoker._stream import Stream
from stoker._writing import write_tokens

__all__ = [
    "Batch",
    "Cancelled",
    "ConfigError",
    "Context",
    "DataError",
    "Dataset",
    "Error",
    "Flow",
    "Loader",
    "Operator",
    "Options",
    "Record",
    "Rows",
    "Samples",
    "StateMismatch",
    "Stream",
    "__version__",
    "collate",
    "concat",
    "from_iterable",
    "from_records",
    "from_values",
    "image",
    "mix_by_weight",
    "read",
    "write_tokens",
]

if TYPE_CHECKING:
    from stoker import jax as jax
    from stoker import torch as torch
else:

    def __getattr__(name: str) -> object:
        """A framework is imported only for those who ask for it."""
        if name in ("jax", "torch"):
            return importlib.import_module(f"stoker.{name}")
        raise AttributeError(f"module 'stoker' has no attribute {name!r}")
