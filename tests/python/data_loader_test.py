"""stoker.torch.DataLoader gives what PyTorch's does."""

import collections
import copy
import functools
import pickle
import random

import numpy as np
import pytest
import torch
from torch.utils import data

import stoker
from stoker.torch import DataLoader
from torch_data import Counting, Draws, assert_same, epochs

TENSORS = data.TensorDataset(torch.arange(46.0).view(23, 2), torch.arange(23))
Point = collections.namedtuple("Point", "x y")

ARGUMENTS = {
    "default": dict,
    "shuffle": lambda: {"batch_size": 4, "shuffle": True},
    "drop_last": lambda: {"batch_size": 4, "shuffle": True, "drop_last": True},
    "generator": lambda: {"batch_size": 5, "shuffle": True, "generator": torch.Generator()},
    "unbatched": lambda: {"batch_size": None, "shuffle": True},
    "weighted": lambda: {"batch_size": 3, "sampler": data.WeightedRandomSampler([1] * 9, 20)},
    "distributed": lambda: {"batch_size": 4, "sampler": data.DistributedSampler(range(9), 2, 1)},
    "batch_sampler": lambda: {"batch_sampler": [[3], [5, 1, -1], np.array([2, 2])]},
    "collate_fn": lambda: {"batch_size": 4, "collate_fn": tuple},
}
DATASETS = {
    "tensors": TENSORS,
    "list": [{"x": np.full(3, i), "point": Point(i, 0.5)} for i in range(23)],
    "subset": data.Subset(data.Subset(TENSORS, torch.arange(22, 1, -1)), range(0, 21, 2)),
    "concat": data.random_split(TENSORS, [9, 14])[1] + TENSORS,
    "mixed": TENSORS + [(torch.zeros(2), torch.tensor(-1))] * 3,
}


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_the_batches_are_pytorchs(dataset, arguments):
    theirs, ours = (
        kind(DATASETS[dataset], **ARGUMENTS[arguments]()) for kind in (data.DataLoader, DataLoader)
    )
    expected, next_draw = epochs(theirs), torch.rand(1)
    found = epochs(ours)
    assert torch.rand(1) == next_draw
    assert_same(found, expected)
    assert (len(ours), type(found[0][0])) == (len(theirs), type(expected[0][0]))


@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize(
    "options", [{"batch_size": None}, {"batch_size": 3, "drop_last": True}, {}]
)
def test_an_iterable_dataset_gives_what_it_does_in_pytorch(num_workers, options):
    kept = {"num_workers": num_workers, "persistent_workers": num_workers > 0}
    expected = epochs(data.DataLoader(Counting(), **options, **kept))
    assert_same(epochs(DataLoader(Counting(), **options, **kept)), expected)


def test_workers_that_each_give_the_whole_iterable_dataset_are_warned_of():
    class Undivided(data.IterableDataset):
        __len__, __iter__ = range(3).__len__, range(3).__iter__

    with pytest.warns(UserWarning, match="each worker gives all"):
        assert len(list(DataLoader(Undivided(), num_workers=2))) == 6


def test_it_is_a_data_loader_with_the_same_attributes():
    ours = DataLoader(TENSORS, 4, shuffle=True)
    assert isinstance(ours, data.DataLoader) and ours.dataset is TENSORS
    assert type(ours.sampler) is data.RandomSampler
    next(iter(ours))
    for other in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert_same(epochs(other), epochs(ours))


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 1},
        {"num_workers": 2, "prefetch_factor": 1},
        {"num_workers": 2, "persistent_workers": True},
    ],
)
def test_random_samples_are_the_same_with_any_number_of_workers(options):
    expected = epochs(DataLoader(Draws(), 4, shuffle=True))
    assert_same(epochs(DataLoader(Draws(), 4, shuffle=True, **options)), expected)


def test_each_sample_has_random_numbers_of_its_own():
    def drawn(batch_size):
        loader = DataLoader(Draws(), batch_size, sampler=[7] * 500)
        return torch.cat([numbers for epoch in epochs(loader) for _, numbers in epoch])

    numbers = drawn(50)
    assert_same(drawn(7), numbers)
    assert numbers.unique().numel() > 0.999 * numbers.numel()
    assert_same(numbers.mean(0), torch.tensor([0.5, 0, 0.5, 0, 0.5, 0]), atol=0.1)
    assert_same(torch.corrcoef(numbers.T), torch.eye(6), atol=0.12)


def test_a_data_set_may_seed_the_generators_itself():
    class Seeds(Draws):
        def __getitem__(self, index):
            random.seed(index)
            np.random.seed(index)
            torch.manual_seed(index)
            return super().__getitem__(index)

    assert_same(list(DataLoader(Seeds(), 4)), list(data.DataLoader(Seeds(), 4)))


def test_the_loops_own_random_numbers_are_left_alone():
    def draws_beside(dataset):
        random.seed(1)
        np.random.seed(1)
        torch.manual_seed(1)
        return [Draws()[0] for _ in DataLoader(dataset, 4)]

    assert_same(draws_beside(Draws()), draws_beside(range(23)))


def test_batched_fetching_is_used():
    class Batched(Draws):
        def __getitems__(self, indices):
            return [-index for index in indices]

    (batch,) = DataLoader(data.Subset(Batched(), [4, 2]), 2)
    assert batch.tolist() == [-4, -2]


@pytest.mark.parametrize("num_workers", [0, 2])
def test_an_error_names_its_record_and_the_loop_can_go_on(num_workers):
    class Fails(Draws):
        def __getitem__(self, index):
            return {5: {}}.get(index, {0: index})[0]

    batches = iter(DataLoader(Fails(8), 2, num_workers=num_workers))
    assert [next(batches).tolist() for _ in range(2)] == [[0, 1], [2, 3]]
    with pytest.raises(KeyError, match="record 5"):
        next(batches)
    assert [batch.tolist() for batch in batches] == [[6, 7]]


def test_a_samplers_error_comes_after_the_batches_before_it():
    def indices():
        yield from range(4)
        raise OSError("no more")

    batches = iter(DataLoader(range(9), 2, sampler=indices(), num_workers=2))
    assert [next(batches).tolist() for _ in range(2)] == [[0, 1], [2, 3]]
    with pytest.raises(OSError, match="no more"):
        next(batches)


def test_an_index_beyond_the_data_is_pytorchs_error():
    with pytest.raises(IndexError, match="index 23 is out of bounds"):
        list(DataLoader(TENSORS, 2, sampler=[0, 23]))


def test_a_batch_sampler_that_is_its_own_iterator_is_started_once():
    class Restarts:
        def __iter__(self):
            self.batches = iter([[0, 1], [2]])
            return self

        def __next__(self):
            return next(self.batches)

    loader = DataLoader(range(3), batch_sampler=Restarts())
    assert [batch.tolist() for batch in loader] == [[0, 1], [2]]


def test_a_tensor_of_one_index_is_no_number():
    options = {"batch_size": None, "sampler": torch.arange(9).split(4)}
    assert_same(list(DataLoader(TENSORS, **options)), list(data.DataLoader(TENSORS, **options)))


def test_a_method_that_only_has_pytorchs_name_is_called():
    class Negated(data.TensorDataset):
        @functools.wraps(data.TensorDataset.__getitem__)
        def __getitem__(self, index):
            return -index

    assert next(iter(DataLoader(Negated(torch.zeros(3)), 3))).tolist() == [0, -1, -2]


def test_an_interrupt_in_a_sample_loses_nothing_and_one_in_the_sampler_is_not_passed_over():
    interrupts = [KeyboardInterrupt]

    class Interrupted(Draws):
        def __getitem__(self, index):
            if interrupts:
                raise interrupts.pop()
            return index

    def indices():
        yield 5
        raise KeyboardInterrupt

    batches = iter(DataLoader(Interrupted(), sampler=indices()))
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert next(batches).item() == 5
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    with pytest.raises(stoker.Error, match="was interrupted"):
        next(batches)


def test_samples_are_decoded_straight_into_a_loaders_batches(numbers):
    samples = stoker.read(numbers).map(stoker.image.lenet())
    assert [len(batch["label"]) for batch in DataLoader(samples, 20)] == [20, 20, 10]


def test_a_flow_is_batched_and_collated_and_each_loop_is_an_epoch():
    flow = stoker.from_values([{"x": n, "name": str(n)} for n in range(10)])
    loader = DataLoader(flow, 4, shuffle=True, num_workers=2)
    orders = [[name for batch in loader for name in batch["name"]] for _ in range(2)]
    assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]) == list("0123456789")
    assert next(iter(DataLoader(flow.batch(3), None)))["x"].tolist() == [0, 1, 2]
