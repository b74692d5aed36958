"""Loaders for PyTorch.

`DataLoader` is PyTorch's own, made faster: change the import, and nothing else. `Loader` reads
files by Stoker's options, takes its own rank's share, and brings the batches to a device.
"""

from stoker.torch._batch import Batch
from stoker.torch._data_loader import DataLoader
from stoker.torch._loader import Loader
from stoker.torch._targets import as_targets

__all__ = ["Batch", "DataLoader", "Loader", "as_targets"]
