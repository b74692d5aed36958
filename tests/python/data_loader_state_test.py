"""A DataLoader resumes exactly."""

import itertools
import json
import random

import numpy as np
import pytest
import torch
from torch.utils import data

import stoker
from stoker.torch import DataLoader
from support import DATA
from torch_data import Counting, Draws, assert_same


class Lazy:
    """It draws each index when it is asked, from a global generator."""

    def __iter__(self):
        return (random.randrange(23) for _ in range(14))


class OwnGenerator:
    def __init__(self):
        self.rng = np.random.default_rng()

    def __iter__(self):
        return iter(self.rng.permutation(14))


class Stateful:
    turn = 0

    def __iter__(self):
        self.turn += 1
        return iter(range(self.turn, self.turn + 14))

    def state_dict(self):
        return {"turn": self.turn}

    def load_state_dict(self, state):
        self.turn = state["turn"]


class Positioned:
    """Its state is its position, as torchdata would have it."""

    given = start = 0

    def __iter__(self):
        self.given, self.start = self.start, 0
        while self.given < 14:
            self.given += 1
            yield self.given

    def state_dict(self):
        return {"given": self.given}

    def load_state_dict(self, state):
        self.start = state["given"]


class CountsEpochs:
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        self.epoch += 1
        return iter(np.random.default_rng(self.epoch).permutation(14))


class Shuffling(data.IterableDataset):
    def __iter__(self):
        return iter(np.random.permutation(9))


LOADERS = {
    "shuffle": lambda **more: DataLoader(Draws(14), 4, shuffle=True, **more),
    "generator": lambda **more: DataLoader(Draws(14), 4, True, generator=torch.Generator(), **more),
    "lazy": lambda **more: DataLoader(Draws(), 4, sampler=Lazy(), **more),
    "own": lambda **more: DataLoader(Draws(), 4, sampler=OwnGenerator(), **more),
    "stateful": lambda **more: DataLoader(Draws(), 4, sampler=Stateful(), **more),
    "positioned": lambda **more: DataLoader(Draws(), 4, sampler=Positioned(), **more),
    "counts": lambda **more: DataLoader(Draws(), 4, sampler=CountsEpochs(), **more),
    "iterable": lambda **more: DataLoader(Shuffling(), 4, **more),
    "flow": lambda **more: DataLoader(stoker.from_values(range(14)).shuffle(seed=3), 4, **more),
}


def run_and_save(loader, between=lambda: None):
    """Returns three epochs' batches, and for each state its epoch and the batches before it."""
    seen, saves = [], []
    for epoch in range(3):
        saves.append((epoch, len(seen), loader.state_dict(), torch.get_rng_state()))
        for batch in loader:
            seen.append(batch)
            between()
            saves.append((epoch, len(seen), loader.state_dict(), torch.get_rng_state()))
    return seen, saves


def resumed_from(state, loader):
    torch.seed()
    random.seed()
    np.random.seed()
    loader.load_state_dict(json.loads(json.dumps(state)))
    return loader


@pytest.mark.parametrize("kind", LOADERS)
def test_any_state_gives_the_rest_of_the_run_whatever_the_global_seeds(kind):
    seen, saves = run_and_save(LOADERS[kind]())
    for epoch, done, state, _ in saves:
        resumed = resumed_from(state, LOADERS[kind]())
        assert_same([batch for _ in range(epoch, 3) for batch in resumed], seen[done:])


def test_a_script_that_restores_the_global_generator_may_draw_from_it():
    seen, saves = run_and_save(LOADERS["shuffle"](), lambda: torch.rand(1))
    for epoch, done, state, generator in saves:
        resumed = resumed_from(state, LOADERS["shuffle"]())
        torch.set_rng_state(generator)
        rest = [(batch, torch.rand(1))[0] for _ in range(epoch, 3) for batch in resumed]
        assert_same(rest, seen[done:])


def test_an_iterable_dataset_resumes_though_the_loop_draws_from_its_generator():
    class Buffered(data.IterableDataset):
        def __iter__(self):
            waiting = list(range(20))
            return (waiting.pop(torch.randint(len(waiting), ())) for _ in range(20))

    loader = DataLoader(Buffered(), 2)
    batches = iter(loader)
    before = [(batch, torch.rand(3))[0] for batch in itertools.islice(batches, 4)]
    rest = list(resumed_from(loader.state_dict(), DataLoader(Buffered(), 2)))
    assert sorted(torch.cat(before + rest).tolist()) == list(range(20))


class Changing(data.IterableDataset):
    def __init__(self, order):
        self.order = order

    def __iter__(self):
        entropy = random.SystemRandom()
        return ({"id": index, "noise": entropy.random()} for index in self.order)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "other",
    [range(99, -1, -1), [*range(12), *range(13, 100)], range(16)],
    ids=["first", "later", "ends"],
)
def test_an_iterable_dataset_that_gives_other_samples_is_not_resumed(workers, other):
    loader = DataLoader(Changing(range(100)), 8, num_workers=workers)
    batches = iter(loader)
    list(itertools.islice(batches, 3))

    def resumed(order):
        again = DataLoader(Changing(order), 8, num_workers=workers)
        return iter(resumed_from(loader.state_dict(), again))

    assert next(resumed(range(100)))["id"].tolist() == list(range(24, 32))
    with pytest.raises(stoker.StateMismatch, match="has not given the samples"):
        next(resumed(other))


def test_a_state_suits_another_number_of_workers_and_can_be_saved_again():
    seen, saves = run_and_save(LOADERS["shuffle"](num_workers=2))
    second = resumed_from(saves[6][2], LOADERS["shuffle"](num_workers=1))
    assert_same(list(itertools.islice(second, 2)), seen[5:7])
    third = resumed_from(second.state_dict(), LOADERS["shuffle"]())
    assert_same([*third, *third], seen[7:])


def test_the_workers_of_an_iterable_dataset_resume():
    loader, resumed = (DataLoader(Counting(), 2, num_workers=2) for _ in range(2))
    batches = iter(loader)
    list(itertools.islice(batches, 3))
    assert_same(list(resumed_from(loader.state_dict(), resumed)), list(batches))


def test_persistent_workers_of_an_iterable_dataset_resume_in_a_later_epoch():
    torch.manual_seed(0)
    loader, resumed = (
        DataLoader(Shuffling(), 2, num_workers=1, persistent_workers=True) for _ in range(2)
    )
    first = torch.cat(list(loader))
    batches = iter(loader)
    begun = [next(batches), next(batches)]
    state, rest = loader.state_dict(), list(batches)
    assert_same(list(resumed_from(state, resumed)), rest)
    assert_same(list(resumed), list(loader))
    assert not torch.equal(first, torch.cat(begun + rest))


def test_two_loaders_of_one_flow_have_positions_of_their_own_and_follow_its_epoch():
    flow = stoker.from_values(range(12)).shuffle()
    loader, other = DataLoader(flow, 2), DataLoader(flow, 2)
    batches = iter(loader)
    next(batches)
    list(other)
    assert_same(list(resumed_from(loader.state_dict(), DataLoader(flow, 2))), list(batches))
    flow.set_epoch(5)
    assert torch.cat(list(loader)).tolist() == list(flow)


def distributed(rank):
    return DataLoader(Draws(), 3, sampler=data.DistributedSampler(Draws(), 2, rank))


def test_one_ranks_state_serves_the_other(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    seen, states = [], []
    for rank in (0, 1):
        monkeypatch.setenv("RANK", str(rank))
        torch.manual_seed(0)
        loader = distributed(rank)
        loader.sampler.set_epoch(4)
        batches = iter(loader)
        next(batches)
        states.append(loader.state_dict())
        seen.append(list(batches))
    torch.manual_seed(0)
    resumed = distributed(1)
    resumed.load_state_dict(states[0])
    assert_same(list(resumed), seen[1])


def test_ranks_that_were_seeded_apart_stay_apart(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    loader = LOADERS["shuffle"]()
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), [indices.tolist() for indices, _ in batches]
    monkeypatch.setenv("RANK", "1")
    others = [indices.tolist() for indices, _ in resumed_from(state, LOADERS["shuffle"]())]
    assert len(others) == len(rest) and others != rest


def test_another_epoch_drops_a_loaded_position():
    loader = distributed(0)
    list(itertools.islice(loader, 2))
    for epoch, count in ((0, 2), (1, 4)):
        resumed = resumed_from(loader.state_dict(), distributed(0))
        batches = iter(resumed)
        resumed.sampler.set_epoch(epoch)
        assert len(list(batches)) == count


@pytest.mark.parametrize("kind", ["shuffle", "generator", "counts", "flow"])
def test_a_peek_disturbs_no_position(kind):
    loader = LOADERS[kind]()
    batches = iter(loader)
    next(batches), next(batches)
    resumed = resumed_from(loader.state_dict(), LOADERS[kind]())
    peeked = next(iter(resumed))
    again = resumed_from(resumed.state_dict(), LOADERS[kind]())
    rest = list(batches)
    assert_same([peeked, list(resumed), list(again)], [rest[0], rest, rest])


def test_a_state_that_would_give_other_batches_is_refused():
    loader = DataLoader(range(20), 4, sampler=range(20))
    list(itertools.islice(loader, 2))
    state = loader.state_dict()
    with pytest.raises(stoker.StateMismatch, match="'batch_size': 4"):
        DataLoader(range(20), 5).load_state_dict(state)
    with pytest.raises(stoker.StateMismatch, match="has not drawn the batches"):
        list(resumed_from(state, DataLoader(range(20), 4, sampler=range(19, -1, -1))))
    with pytest.raises(stoker.ConfigError, match="later Stoker"):
        loader.load_state_dict(state | {"version": 2})
    with pytest.raises(stoker.ConfigError, match="not a state"):
        loader.load_state_dict({"version": 1})


def test_opens_a_state_of_version_1():
    stored = json.loads((DATA / "data-loader-state-v1.json").read_text())
    resumed = resumed_from(stored["state"], LOADERS["shuffle"]())
    found = [
        [indices.tolist(), numbers[:, 0].tolist()] for _ in "ab" for indices, numbers in resumed
    ]
    assert found == stored["batches_that_followed"]
