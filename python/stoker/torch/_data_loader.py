"""PyTorch's DataLoader, with Stoker's ways of making the batches."""

import functools
import itertools
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import torch
from torch.utils.data import IterableDataset, IterDataPipe, MapDataPipe
from torch.utils.data._utils.pin_memory import pin_memory as pinned

from stoker import _flow, _frameworks
from stoker._errors import ConfigError
from stoker.torch import _accelerate
from stoker.torch._flows import FlowDataset
from stoker.torch._history import Beginning, History
from stoker.torch._loop import Iterated, Loop, Made, Progress, counted, orders_of
from stoker.torch._makers import InProcess, InWorkers, Staffing, native_maker, whole_batches
from stoker.torch._order import Samplers
from stoker.torch._processes import Hiring, Worker
from stoker.torch._samples import Iteration, Iterations, Samples, Source, batches_of

T = TypeVar("T", covariant=True)

_loop_numbers = itertools.count()


class DataLoader(torch.utils.data.DataLoader[T]):
    """`torch.utils.data.DataLoader`, with the same arguments and the same order of batches.

    ```python
    loader = DataLoader(ImageFolder("flowers/", transform), 64, shuffle=True, num_workers=8)
    ```

    It has the arguments of PyTorch 2.6 and later. It is tested with PyTorch 2.10 and torchvision
    0.25, and has been tried with PyTorch 2.13. Like PyTorch's, it divides the data among ranks, and
    pads it, only as its sampler or a framework says.

    **Data sets that run natively.** A subclass counts too, unless it has a `__getitem__` or a
    `__getitems__` of its own. Each loop looks at the data set afresh, so you can change its
    `transform` or its `samples` between epochs.

    - `ImageFolder`, `DatasetFolder` and `ImageNet`, if they read with Pillow, as is the default.
    - `MNIST`, `FashionMNIST`, `KMNIST`, `EMNIST`, `CIFAR10` and `CIFAR100`.
    - `TensorDataset`, if its tensors are dense.
    - `Subset`, `ConcatDataset` and `random_split` of those.

    **Transforms that run natively**, in torchvision's v1 or v2:

    - `Resize`, `RandomResizedCrop`, `RandomShortestSize` and `ScaleJitter`, if they are bilinear,
      bicubic or nearest, with no `max_size`. On a tensor they must antialias, and be bilinear, or
      v2's bicubic on bytes.
    - `CenterCrop`, `RandomHorizontalFlip`, `RandomVerticalFlip` and `RandomZoomOut`.
    - `RandomCrop` and `Pad`, if any padding is of one colour, and the same on all sides.
    - `RandomAffine`, `RandomRotation` and `RandomPerspective`, if they are nearest or bilinear,
      with no `center`.
    - `RandomIoUCrop`, `SanitizeBoundingBoxes` and `ClampBoundingBoxes`, in a `Loader` of boxes.
    - `RandomPhotometricDistort`, `RandomGrayscale`, `RandomSolarize` and `GaussianBlur`, before the
      change to floats. A blur's kernel must be square.
    - `ColorJitter`, if each part is one number, or a range that one number would give.
    - `RandAugment` and `TrivialAugmentWide`, with the default interpolation, fill and number of
      bins.
    - `ToTensor`, `PILToTensor`, `ToImage`, `ToPureTensor`, `RGB` and `Identity`.
    - `ToDtype` and `ConvertImageDtype`, if they scale to float32.
    - `Normalize`, and `RandomErasing` with `value=0`.
    - `RandomApply` and `RandomChoice`, if all that they hold is native.
    - `Compose`, `nn.Sequential`, and a classifier's `weights.transforms()`.

    They are native in the usual order: geometry, colour and policies, then `Normalize`, then
    `RandomErasing`. From the first step that is not, the rest runs in Python, on the kind of image
    that torchvision would have passed. An image that Stoker cannot read, or would read otherwise
    than Pillow, is left to the data set's own code. So you get Pillow's pixels for it, or Pillow's
    error with a note that names the record.

    If everything is native, and you have no `collate_fn` or `worker_init_fn` of your own, threads
    write whole batches on all the cores, whatever `num_workers` says. With `pin_memory=True` they
    write straight into pinned memory.

    **What runs in Python** runs in `num_workers` processes, or in your loop if that is 0. Native
    steps then run there too, one sample at a time. Arrays come back through shared memory that is
    reused. It is not in `/dev/shm`, and a batch that you keep holds no file descriptor.

    Before each sample of a map-style data set, the global generators of `random`, NumPy and PyTorch
    are seeded from the loop's seed and the sample's index and place. So the batches are the same
    with any number of workers, and your loop's own random numbers are not touched. `collate_fn` and
    `__getitems__` are seeded for each batch.

    A function's own state, such as a counter or a generator that it made once, is in no saved
    position, and each worker has its own copy. Draw from the global generators instead, or make one
    for each sample with `np.random.default_rng(torch.initial_seed())`. For state that must pass
    from sample to sample, use a flow with a `stoker.Operator`.

    An exception names its record, and the loop can go on with the next batch. A worker that dies is
    an error at its batch, which names the record that it was making. No worker outlives your
    process, even if that is killed.

    **Flows.** `dataset` may be a flow, which is batched and collated as an `IterableDataset` is.
    `shuffle=True` shuffles it, under the seed of `generator`, or else 0. Give `batch_size=None` for
    a flow that has its batches, as from `batch_share`. It runs on its own threads, so `num_workers`
    has no effect, and it resumes without reading anything again. `flow.set_epoch` sets its epoch.
    Records with a recipe or `features` are decoded straight into their batch, so they take no
    `collate_fn`, and must be shuffled before that map.

    **Frameworks.** The tests run each on two ranks, and compare what every step is given with what
    PyTorch's loader gives.

    - Lightning 2.6 is tested with `fit`, `validate` and `predict`, with loaders made before or
      inside a `DataModule`, and with a resume in mid-epoch. It saves the loader's state in its
      checkpoints, and loads it for a resume within an epoch. From an epoch's end it loads none, so
      the next epoch is drawn as it would be with PyTorch's loader.
    - accelerate 1.13 is tested with `prepare`, schedulers, `accumulate`, `gather_for_metrics`,
      `save_state` and `skip_first_batches`. It makes a new loader of PyTorch's class instead of
      wrapping yours. To keep it Stoker's, the first `prepare` replaces the name `DataLoader` in
      `accelerate.data_loader` by a stand-in, which makes PyTorch's class for every other loader.
      With `use_stateful_dataloader`, accelerate makes torchdata's loader, and nothing runs
      natively. The prepared loader has an exact `state_dict` without it.
    - Under accelerate, the first rank reads an `IterableDataset` or a flow for all, so it is that
      rank's state which counts. A flow that takes a share of its own is refused, and a prepared
      flow's `set_epoch` only moves forward.
    - transformers 5.17 is tested with `Trainer.train`, and with a resume from a checkpoint. Set
      `transformers.trainer.DataLoader` to this class, or write a `get_train_dataloader` that
      returns `self.accelerator.prepare(DataLoader(…))`.

    **Differences from PyTorch's.** The DataLoader tests of PyTorch's own suite, in the copy that
    Ascend's port of PyTorch keeps, find the first three and nothing else.

    - It seeds each sample of a map-style data set, where PyTorch seeds each worker once and lets
      `worker_init_fn` choose the seed. `get_worker_info().seed` is as in PyTorch.
    - It starts its workers and its sampler at the first batch and not at `iter()`, so an epoch that
      is set until then counts.
    - Its iterator has none of PyTorch's private members, such as `_workers`.
    - It starts no workers where whole batches are native.
    - It raises a worker's death at the batch that is missing, and not from a signal handler
      anywhere in your loop.
    - Native steps draw other random numbers than PyTorch's generator, from the same distribution.
    - It has one order with any workers, which is PyTorch's order with no workers for a data set
      that draws nothing. PyTorch's order changes after the first epoch with `persistent_workers`,
      or with random transforms and no workers.
    - It asks the sampler for at least two batches ahead where it decodes whole batches, even with
      no workers.
    - Tensors from workers are not `is_shared()`, and their storage cannot grow.
    - With no workers, it puts the global generators back after each batch, so no other thread
      should draw from them meanwhile.

    DataPipes run on PyTorch's own iterator.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if isinstance(dataset, _flow.Samples):
            if shuffle or collate_fn is not None:
                raise ConfigError(
                    "these samples are decoded straight into their batch. Shuffle the records "
                    "before their map, and in place of a collate_fn, map the flow of batches."
                )
            dataset = dataset.batch(batch_size or 1, drop_remainder=drop_last)
            batch_size, drop_last = None, False
        if isinstance(dataset, _flow.Flow):
            dataset, shuffle = FlowDataset(dataset, bool(shuffle), generator), None
            # It has threads of its own, and each worker of a framework's would read all of it.
            num_workers, persistent_workers = 0, False
            timeout, prefetch_factor, multiprocessing_context = 0, None, None
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            in_order=in_order,
        )
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        """A copy has neither the workers nor the position."""
        own = ("_history", "_kept_workers", "_open_loops")
        return {name: value for name, value in self.__dict__.items() if name not in own}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        self.__dict__.update(kept)
        self._history = History()
        self._round = [0, 0]
        self._kept_workers: list[Worker | None] = []
        self._open_loops: weakref.WeakValueDictionary[int, InWorkers] = (
            weakref.WeakValueDictionary()
        )

    def __iter__(self) -> Any:
        pins, read_ahead = self._pins(), _accelerate.read_ahead(self)
        if isinstance(self.dataset, FlowDataset):
            size, drop_last = self.batch_size, self.drop_last
            return self.dataset.batches(size, drop_last, self.collate_fn, pins, read_ahead)
        progress = Progress(most_peeked=1 + read_ahead)
        beginning = Beginning(self._samplers(), progress)
        self._history.begin(beginning, draws_seed=not self._is_data_pipe)
        return Loop(progress, functools.partial(self._start, beginning, pins), self.__len__)

    def explain(self) -> str:
        """Says what runs natively and what in Python, and what would make it faster.

        It names the first step that is not native, with the reason, and notes each native step
        whose pixels are not exactly torchvision's.
        """
        python = f"in {self.num_workers} worker processes" if self.num_workers else "in the loop"
        if isinstance(self.dataset, FlowDataset):
            return "The flow runs on threads of its own, and the loop collates its elements."
        if self._is_iterable or self._is_data_pipe:
            return f"Python  {type(self.dataset).__name__}\nIt runs {python}."
        samples = Samples(self._source())
        parts = dict.fromkeys("\n".join(part.lines()) for part in samples.tree.parts)
        if obstacle := whole_batches(samples)[1]:
            advice = "" if self.num_workers else " With num_workers it would use more cores."
            end = f"Samples are made one by one, {python}, since {obstacle}.{advice}"
        else:
            end = "Whole batches are made natively, with no worker process."
        return "\n".join([*parts, end])

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, as plain values.

        A state from within a loop, or from after a `break`, gives the rest of that loop, and one
        from after its end gives the next. Any rank's state serves all. For a map-style data set it
        suits any number of workers, but within a loop the batch size and the number of ranks must
        stay the same.

        It holds what the sampler started from: its `epoch`, its own `state_dict` if it has one, and
        the generators that it holds or draws from. The resumed loop draws the same indices, and
        skips those that were delivered without reading them. If they turn out to be others, it
        raises `StateMismatch`. Later epochs are the same too, unless your loop or another loader
        draws from PyTorch's global generator and you do not restore that.

        An `IterableDataset` must give the same samples for the same seed, and needs the same
        `num_workers`. It is resumed by replaying all the batches that were delivered before. Each
        is checked, and the resume is refused if any differs.
        """
        reading = _frameworks.reading_of(self)
        if isinstance(self.dataset, FlowDataset):
            return self.dataset.save(reading)
        return self._history.save(self._samplers, self._shape, reading)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from a position that `state_dict` gave.

        Giving the sampler another epoch drops the position. A peek, which is a loop of at most one
        batch, does not.
        """
        if isinstance(self.dataset, FlowDataset):
            self.dataset.load(state, _frameworks.is_lightning())
            return
        self._history.load(state, self._samplers(), self._shape(), _frameworks.is_lightning())
        _frameworks.tell_accelerate(state["epochs"])

    def __getattr__(self, name: str) -> Any:
        if name == "_is_accelerate_prepared":  # It is the first thing that accelerate asks.
            if isinstance(self.dataset, FlowDataset):
                self.dataset.refuse_a_share()
            _accelerate.keep_class(self, DataLoader)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def _is_iterable(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    @property
    def _is_data_pipe(self) -> bool:
        """PyTorch's own iterator runs these, since it shards and seeds their graphs."""
        return isinstance(self.dataset, IterDataPipe | MapDataPipe)

    def _source(self) -> Source:
        needs_workers = self.num_workers > 0 and not _frameworks.only_seeds(self.worker_init_fn)
        is_batched = self._auto_collation
        return Source(self.dataset, self.collate_fn, is_batched, self.drop_last, needs_workers)

    def _samplers(self) -> Samplers:
        sampler = _accelerate.without_skipping(self._index_sampler)[0]
        return Samplers(self.dataset if self._is_iterable else sampler, self.generator)

    def _shape(self) -> dict[str, Any]:
        """What must stay the same for a count of batches to mean the same."""
        if self._is_iterable:
            return {"batch_size": self.batch_size, "num_workers": self.num_workers}
        shape = {"batch_size": getattr(self.batch_sampler, "batch_size", None)}
        sampler = getattr(self.batch_sampler, "sampler", self.sampler)
        ranks = getattr(self.batch_sampler, "num_processes", getattr(sampler, "num_replicas", 1))
        try:
            records = len(self.dataset)
        except (TypeError, NotImplementedError):
            records = None
        return shape | {"records": records, "ranks": ranks}

    def _pins(self) -> bool:
        if not self.pin_memory or self._is_data_pipe:
            return False
        if torch.accelerator.is_available():
            return True
        warnings.warn(
            "'pin_memory' argument is set as true but no accelerator is found", stacklevel=3
        )
        return False

    def _in_workers(self, seed: int, pins: bool, job: Any, describe: Any) -> InWorkers:
        """Workers that are not persistent start anew, and so see changes to the data set."""
        ahead = max(self.prefetch_factor or 2, 1)
        hiring = Hiring(
            functools.partial(job, self._source()),
            self.num_workers,
            seed,
            self.dataset,
            self.worker_init_fn,
            self.multiprocessing_context,
            ahead,
        )
        workers: list[Worker | None] = [None] * self.num_workers
        if self.persistent_workers:
            kept = self._kept_workers
            if len(kept) == len(workers) and all(one is None or one.is_usable for one in kept):
                workers = kept
            self._kept_workers = workers
        hire = functools.partial(Worker, hiring)
        staff = Staffing(workers, hire, self.persistent_workers, ahead, self.in_order, self.timeout)
        return InWorkers(describe, pins, staff)

    def _start(self, beginning: Beginning, pins: bool) -> Iterator[Any]:
        self._history.settle(beginning, self._shape())
        if self._is_data_pipe:
            return counted(self._history.watch(beginning, super().__iter__), beginning.progress)
        if self._is_iterable:
            return self._start_iterable(beginning, pins)
        progress = beginning.progress
        sampler, skipped = _accelerate.without_skipping(self._index_sampler)
        progress.batches = max(progress.batches, skipped)
        samples = Samples(self._source())
        maker = native_maker(samples, pins, max(self.prefetch_factor or 2, 2), self.timeout)
        if maker is None and self.num_workers > 0:
            maker = self._in_workers(beginning.seed, pins, Samples, samples.describe)
        batches = self._history.watch(beginning, lambda: iter(sampler))
        orders = orders_of(batches, beginning.seed, self._auto_collation, progress, beginning.mark)
        return Made(maker or InProcess(samples, pins), orders, progress)

    def _workers_round(self, beginning: Beginning) -> list[int]:
        """The seed that an IterableDataset's workers were started with, and their loops so far."""
        position = beginning.loaded and beginning.loaded["loop"]
        are_kept = self._kept_workers and all(w is None or w.is_usable for w in self._kept_workers)
        if position and position["seed"] == beginning.seed:
            self._round, self._kept_workers = list(position["workers"]), []
        else:
            self._round = [self._round[0], self._round[1] + 1] if are_kept else [beginning.seed, 0]
        return self._round

    def _start_iterable(self, beginning: Beginning, pins: bool) -> Iterator[Any]:
        if self.num_workers == 0:
            batches = self._history.watch(
                beginning, lambda: batches_of(self._source(), iter(self._index_sampler))
            )
            rest = counted(batches, beginning.progress)
            return map(pinned, rest) if pins else rest
        seed, round_ = beginning.progress.start["loop"]["workers"] = self._workers_round(beginning)
        maker = self._in_workers(seed, pins, Iterations, lambda *_: "its next batch")
        number, loops, size = next(_loop_numbers), self._open_loops, self.batch_size or 1
        loops[number] = maker

        def ask() -> Iteration:
            return Iteration(number, frozenset(loops), size, round_)

        return Iterated(maker, ask, beginning.progress, self._IterableDataset_len_called)
