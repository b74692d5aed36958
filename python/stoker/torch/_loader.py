"""Stoker's own pipeline, as a loader of tensors for one rank."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, Unpack

import numpy as np
import torch

from stoker import _flow, _workers, image
from stoker._arguments import Paths, whole
from stoker._cursor import Place
from stoker._errors import ConfigError
from stoker._loader import BaseLoader
from stoker._option_types import Options
from stoker._plan import Plan
from stoker._stages import Stage
from stoker._stream import OnSkip, Stream
from stoker.torch._batch import Batch
from stoker.torch._finishing import IDENTITIES, Finishing, of_one_size
from stoker.torch._order import Samplers
from stoker.torch._transfer import as_batch, transfer_to
from stoker.torch._transforms import Translation, translate, whole_recipe

# A transform takes the place of the first, and the others work on what a recipe has finished.
_OF_THE_RECIPE = (
    *("preprocessing_name", "image_size", "resize", "crop_pct", "interpolation", "mean", "std"),
    *("flip", "auto_augment", "ra_num_ops", "ra_magnitude", "color_jitter", "random_erasing"),
    *("use_grayscale", "mosaic"),
)
_AFTER_THE_RECIPE = ("output_dtype", "channels_last", "mixup_alpha", "cutmix_alpha")


class _Records:
    """What training scripts ask of `loader.dataset`."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __len__(self) -> int:
        return self._loader.num_records

    @property
    def classes(self) -> list[str]:
        if names := self._loader.class_names:
            return names
        raise AttributeError("this data does not name its classes, as folders and a labels.txt do")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}


class _Sampler:
    """And of `loader.sampler`."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __len__(self) -> int:
        """The records of one epoch, over the number of workers."""
        return -(-self._loader._epoch_length() // self._loader.worker_replicas)

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)


class Loader(BaseLoader[Batch]):
    """Batches of tensors on a device. One loop is one epoch, unless it has `num_epochs`.

    ```python
    loader = stoker.torch.Loader("flowers/", batch_size=64, device="cuda")
    for epoch in range(90):
        for images, labels in loader:
            print(images.shape, labels)
    ```

    It does the work of a `DataLoader`, a data set and a `DistributedSampler`, so do not put it
    inside a `DataLoader`'s workers, each of which would read everything. It has the options of
    `stoker.Loader`, and these arguments:

    - `device` is where the tensors arrive. On the CPU a tensor is the pipeline's own memory. For a
      GPU, the pipeline writes each batch into pinned memory, and a thread sends it on a side
      stream, `prefetch_capacity` batches ahead. All the loaders of a GPU share that stream, so
      reserved memory does not grow with the epochs.
    - `drop_last` is PyTorch's name for `drop_remainder`.
    - `transform` takes the place of the built-in recipe. It is one of torchvision's transforms or a
      `stoker.image.Recipe`. It runs natively as far as `DataLoader` would run it, and `explain`
      says how far. A list of transforms gives a view by each. With targets or views, every step
      must be native.
    - `sampler` takes the place of the shuffle, with indices into the records' stored order. Its
      generators are seeded from the seed and the epoch, and the ranks divide its draws, unless it
      is a `DistributedSampler`. The data must allow `shuffle="global"`.
    - `collate_fn` gets a list of samples, each a tuple with names and without padding.
    - `num_workers` is the number of processes for `collate_fn` and for a transform's steps in
      Python, which are seeded for each sample. With 0 they run in your loop.

    A batch is a `Batch`. With `channels_last`, its images are NCHW in PyTorch's channels-last
    memory format. A function in `map` takes and returns the dictionary of NumPy arrays, before they
    become tensors.

    Lightning takes this loader as it is, except with `overfit_batches`, and resumes it exactly.
    accelerate can divide and pad only a `DataLoader`, so on several ranks its `prepare` refuses
    this loader. Give it `stoker.torch.DataLoader`.
    """

    _one_epoch_by_default = True
    batch_sampler = None

    def __init__(
        self,
        data: Paths | None = None,
        batch_size: int | None = None,
        *,
        device: torch.device | str | int | None = None,
        drop_last: bool | None = None,
        transform: Callable[[Any], Any] | Sequence[Callable[[Any], Any]] | None = None,
        sampler: Iterable[int] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        tokenizer: Any = None,
        origins: bool = False,
        on_skip: OnSkip | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.device = torch.device("cpu" if device is None else device)
        if self.device.type == "cuda":
            if not torch.cuda.is_available():
                raise ConfigError(f"the device is {device!r}, but PyTorch has no GPU to use")
            if self.device.index is None:  # Each thread has a current device of its own.
                self.device = torch.device("cuda", torch.cuda.current_device())
        if drop_last is not None:
            options["drop_remainder"] = drop_last
        self.transform, self.collate_fn = transform, collate_fn
        self.num_workers = whole("num_workers", num_workers, most=4096)
        self._sampler = sampler
        super().__init__(
            data, batch_size, tokenizer=tokenizer, origins=origins, on_skip=on_skip, **options
        )
        if sampler is not None and Samplers(sampler, None).scripts_epoch() == 0:
            Samplers(sampler, None).give_epoch(0)  # It is only the default.

    def _configure(self) -> None:
        self._translation: Translation | None = None
        if self.transform is not None:
            self._refuse(_OF_THE_RECIPE, "the transform takes the place of the built-in recipe")
            self._use_transform()
        super()._configure()
        if self._sampler is not None:
            self._refuse(("shuffle",), "the sampler gives the order")
            if self._facts["num_epochs"] != 1:
                raise ConfigError("with a sampler, one loop is one epoch. Leave num_epochs out.")
            if self._facts["packs"]:
                raise ConfigError(
                    "a sampler chooses records, and packed rows are none. Leave it out."
                )
            # Data that cannot be sampled is refused now.
            tokenizer = None if self._encoder is None else self._encoder.native()
            self._passes.chain(0, 0, 0, [0], "", tokenizer)

    def _use_transform(self) -> None:
        self._passes.use_recipes([image.Recipe().keeping_grey()])
        super()._configure()  # It shows the images' channels, and whether they have targets.
        channels = self._facts["channels"]
        if isinstance(self.transform, list | tuple):
            if len(self.transform) < 2:
                raise ConfigError("a list of transforms is for two views or more")
            self._passes.use_recipes([whole_recipe(one, channels) for one in self.transform])
        elif self._facts["has_targets"] or isinstance(self.transform, image.Recipe):
            self._passes.use_recipes([whole_recipe(self.transform, channels)])
        else:
            self._translation = translate(self.transform, channels)
            if self._translation.rest or self._translation.form == "pil":
                self._refuse(_AFTER_THE_RECIPE, "the transform ends in Python")
            self._passes.use_recipes([self._translation.recipe()])

    def _refuse(self, names: tuple[str, ...], reason: str) -> None:
        if given := sorted(self._passes.given().keys() & set(names)):
            raise ConfigError(f"{given[0]} has no use, since {reason}. Leave it out.")

    @property
    def dataset(self) -> _Records:
        """It has a length, `classes` and `class_to_idx`, and no more."""
        return _Records(self)

    @property
    def sampler(self) -> _Sampler:
        """It has a length and `set_epoch`, and no more."""
        return _Sampler(self)

    @property
    def drop_last(self) -> bool:
        return self._facts["drop_remainder"]

    def explain(self) -> str:
        """Says what runs natively and what in Python, and what would make it faster."""
        lines = ["native  reading and decoding"]
        lines += ["Python  the tokenizer, on threads"] * (self._encoder is not None)
        lines += self._translation.lines() if self._translation else []
        lines += ["native  the transform"] * (self.transform is not None and not self._translation)
        lines += ["Python  collate_fn"] * (self.collate_fn is not None)
        lines += ["Python  a function in map, on threads"] * len(self._stages)
        if self._finishing() is None:
            return "\n".join([*lines, "Whole batches are made natively, with no worker process."])
        where = f"in {self.num_workers} worker processes." * (self.num_workers > 0)
        where = where or "in the loop. With num_workers it would use more cores."
        return "\n".join([*lines, f"Samples are finished one by one, {where}"])

    def map(
        self,
        function: Callable[..., _flow.Batch],
        *,
        concurrency: int = 1,
        with_context: bool = False,
    ) -> Self:
        if self._finishing() is not None:
            raise ConfigError(
                "map takes the pipeline's finished batches, and this loader's are finished in "
                "Python. Call the function in a collate_fn."
            )
        return super().map(function, concurrency=concurrency, with_context=with_context)

    def __iter__(self) -> Stream[Batch]:
        return self._start(self._begin)

    def _finishing(self) -> Finishing | None:
        translation = self._translation
        is_native = translation is None or not (translation.rest or translation.form == "pil")
        if is_native and self.collate_fn is None:
            return None
        # An image that is finished already is only cut out of its batch.
        unfinished = None if is_native else translation
        return Finishing(unfinished, self.collate_fn, self._facts["channels_last"])

    def _native_plan(self, place: Place) -> Plan:
        plan = super()._native_plan(place)
        if self._translation is None or self._facts["image_size"] > 0 or self._finishing():
            return plan
        return plan.then_call(Stage("map", of_one_size, False, "sizes"))

    def _begin(self, plan: Plan, place: Place) -> Stream[Any]:
        finishing, channels_last = self._finishing(), self._facts["channels_last"]
        seed = place.seed(self._facts["seed"])
        on_cpu, transfer = self.device.type == "cpu", transfer_to(self.device)

        def convert(arrays: Any) -> Any:
            return as_batch(arrays, channels_last) if finishing is None else arrays

        if finishing is not None:
            plan = plan.then(lambda chain: chain.add_identities(seed, IDENTITIES))
            if self.num_workers == 0:
                finish, stream = finishing.in_process(self.files), self._run(plan.build(place))
                stream._convert = lambda arrays: transfer.end(transfer.begin(finish(arrays)))
                return stream
            in_workers = finishing.in_workers(self.files, self.num_workers, seed >> 1)
            plan = plan.then_call(Stage("map", in_workers, False, "workers"), self.num_workers)
        if not on_cpu:
            stage = Stage("map", lambda x: transfer.begin(convert(x)), False, "device_copy")
            plan = self._sent_ahead(plan, stage)
        build = plan.build(place)
        if finishing is None:
            transfer.prepare(build)
        stream = self._run(build)
        stream._convert = convert if on_cpu else transfer.end
        return stream

    @property
    def _sampler_divides(self) -> bool:
        return self._sampler is not None and Samplers(self._sampler, None).divide_among_ranks

    def _find_worker(self, for_now: bool = False) -> _workers.Worker:
        return _workers.Worker(0, 1) if self._sampler_divides else super()._find_worker(for_now)

    def _epoch_length(self) -> int:
        sampler: Any = self._sampler
        return super()._epoch_length() if sampler is None else len(sampler)

    def _next_place(self) -> Place:
        """A script may call `set_epoch` on its own sampler, in place of the loader's."""
        if self._sampler is not None:
            samplers = Samplers(self._sampler, None)
            if (epoch := samplers.scripts_epoch()) is not None:
                self.set_epoch(epoch)
                samplers.give_epoch(epoch)
        return super()._next_place()

    def _drawn(self, place: Place) -> tuple[list[int] | None, str]:
        """The draws follow from the seed and the epoch, so all ranks agree, and a state resumes."""
        if self._sampler is None:
            return None, ""
        samplers = Samplers(self._sampler, None)
        samplers.give_epoch(place.epoch)
        with samplers.seeded(place.seed(self._facts["seed"])):
            indices = [whole("a sampler's index", index) for index in self._sampler]
        samplers.give_epoch(place.epoch)  # It may count by itself.
        mark = 0 if self._sampler_divides else zlib.crc32(np.array(indices, np.uint64).data)
        return indices, f"listed-{len(indices)}-{mark}"
