"""Which loop is which epoch, for loaders and for flows."""

import gc
import itertools
import json
import os
import weakref

import pytest

import stoker
from support import DATA, eventually, labels, stage_threads, write_numbers


def make_loader(numbers, **more):
    return stoker.Loader(numbers, batch_size=8, num_epochs=1, **more)


@pytest.fixture(params=["loader", "one of two workers", "flow", "flow with a seed"])
def make(request, numbers):
    if "flow" not in request.param:
        worker = {"worker_replicas": 2, "task": 1} if "workers" in request.param else {}
        return lambda: make_loader(numbers, **worker)
    values = stoker.from_values([{"label": n} for n in range(50)])
    return lambda: values.shuffle(seed=7 if "seed" in request.param else None).batch(8)


def test_a_peek_is_no_epoch_and_each_other_loop_is(make):
    plain, looked_at = make(), make()
    orders = [labels(plain) for _ in range(4)]
    assert len(set(map(tuple, orders))) == 4
    kept = iter(looked_at)
    next(kept), next(iter(looked_at)), iter(looked_at)
    assert labels(itertools.islice(looked_at, 2)) == orders[0][:16]
    assert labels(batch for _, batch in zip(range(3), looked_at, strict=False)) == orders[1][:24]
    assert labels(batch for batch in looked_at if next(iter(looked_at))) == orders[2]
    assert labels(looked_at) == orders[3]
    looked_at.set_epoch(1)
    assert labels(looked_at) == orders[1]


def test_a_peek_disturbs_no_saved_or_loaded_position(numbers):
    loader, resumed = make_loader(numbers), make_loader(numbers)
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    next(iter(loader))
    assert loader.state_dict() == state
    resumed.load_state_dict(state)
    next(iter(resumed))
    assert resumed.state_dict() == state
    assert labels(resumed) == labels(batches)


@pytest.mark.parametrize("kind", ["Loader", "DataLoader"])
def test_a_loop_that_zip_has_taken_whole_is_over_in_the_state(numbers, kind):
    def make():
        if kind == "Loader":
            return make_loader(numbers)
        return stoker.torch.DataLoader([{"label": n} for n in range(50)], 8, shuffle=True)

    loader, resumed = make(), make()
    list(zip(range(len(loader)), loader, strict=False))
    resumed.load_state_dict(loader.state_dict())
    expected = labels(loader)
    assert labels(resumed) == expected and len(expected) == 50


def test_an_epoch_that_is_set_before_the_first_batch_counts(numbers):
    early, late = make_loader(numbers), make_loader(numbers)
    early.set_epoch(3)
    batches = iter(late)
    late.set_epoch(3)
    assert labels(batches) == labels(early)


def test_the_state_of_a_flows_later_loop_goes_on_in_that_epoch():
    flow = stoker.from_values(range(30)).shuffle(seed=1)
    assert list(flow) == list(flow.start())
    values = iter(flow)
    next(values)
    state = values.save()
    assert list(flow.start(state=state)) == list(values)


def test_the_rank_is_found_when_a_loop_starts(numbers, monkeypatch):
    loader = make_loader(numbers, worker_replicas=2)
    flow = stoker.from_values(range(8)).batch_share(2, collate=list)
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert labels(loader) == labels(make_loader(numbers, worker_replicas=2, task=1))
    assert (len(loader), list(flow)) == (4, [[2, 3], [6, 7]])


@pytest.fixture
def parts(tmp_path):
    """The text of a line is its label."""
    for name, lines in {"big": range(180), "rare": range(180, 200)}.items():
        (tmp_path / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    return [tmp_path / "big.txt", tmp_path / "rare.txt"]


def lines_of(batches):
    return [int(line) for batch in batches for line in batch["text"]]


def mixture(parts, **more):
    options = {"features": "text:string", "common_queue_min": 5, "batch_size": 16} | more
    return stoker.Loader(parts, data_weights=[1, 1], **options)


@pytest.mark.parametrize("more", [{}, {"drop_remainder": True}, {"worker_replicas": 3, "task": 2}])
def test_a_mixture_has_its_length_in_every_loop(parts, more):
    loader = mixture(parts, num_epochs=1, **more)
    for most in (None, 3, None, None):
        assert len(list(itertools.islice(loader, most))) == (most or len(loader))


def test_a_mixture_goes_on_from_loop_to_loop(parts):
    whole = lines_of(itertools.islice(mixture(parts), 50))
    loader = mixture(parts, num_epochs=1)
    seen = lines_of(loader) + lines_of(itertools.islice(loader, 2))
    resumed = mixture(parts, num_epochs=1)
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    resumed.set_epoch(2)
    assert seen + lines_of(resumed) == whole[:432]
    loader.set_epoch(2)
    assert seen + lines_of(loader) == whole[:432]
    assert set(whole[:432]) == set(range(200))


def test_a_flows_mixture_goes_on_from_loop_to_loop():
    def mix(length):
        parts = [stoker.from_values(range(n, n + 50), num_epochs="endless") for n in (0, 100)]
        return stoker.mix_by_weight([(part.shuffle(), 1) for part in parts], length=length)

    short, endless = mix(30), mix(None)
    assert [*short, *short] == [x for _ in "abc" for x in itertools.islice(endless, 20)]
    values = iter(short)
    next(values)
    state = values.save()
    assert list(short.start(state=state)) == list(values) == list(mix(90))[61:]


def test_opens_the_state_of_a_mixtures_later_loop(parts):
    stored = json.loads((DATA / "loader-state-v1-mixture.json").read_text())
    loader = mixture(parts, num_epochs=1)
    loader.load_state_dict(stored["state"])
    assert lines_of(loader) == stored["lines_that_followed"]


@pytest.mark.parametrize("more", [{}, {"on_error": "skip"}])
def test_own_files_go_on_from_loop_to_loop_and_from_any_ranks_state(numbers, more):
    def make(task):
        return stoker.Loader(numbers, 4, shard="files", worker_replicas=2, task=task, **more)

    first, resumed = make(0), make(1)
    assert [n for _ in "abc" for n in labels(itertools.islice(first, 3))] == labels(
        itertools.islice(make(0), 9)
    )
    resumed.load_state_dict(first.state_dict())
    assert labels(itertools.islice(resumed, 5)) == labels(itertools.islice(make(1), 14))[36:]


@pytest.mark.parametrize("replicas", [3, 4, 6, 8])
def test_no_worker_gets_an_empty_batch(numbers, replicas):
    shares = [
        list(stoker.Loader(numbers, 2, num_epochs=1, worker_replicas=replicas, task=task))
        for task in range(replicas)
    ]
    assert min(len(batch["label"]) for share in shares for batch in share) == 1
    assert sorted(label for share in shares for label in labels(share)) == list(range(50))


def test_without_a_shuffle_nothing_is_augmented_unless_it_is_asked_for(photos):
    def first(**options):
        return next(iter(stoker.Loader(photos, 4, image_size=16, **options)))["image"].tobytes()

    plain = first(is_training=False)
    assert first(shuffle=False) == plain
    assert first(shuffle=False, is_training=True) != plain != first(shuffle=False, flip=True)


@pytest.mark.parametrize("pattern", ["numbers", "./numbers/train-*", "numbers/train-{0..1}"])
def test_relative_paths_survive_chdir(tmp_path, monkeypatch, pattern):
    folder = tmp_path / "odd [1] {a,b}"
    folder.mkdir()
    write_numbers(folder / "numbers")
    monkeypatch.chdir(folder)
    loader, flow = stoker.Loader(pattern, num_epochs=1), stoker.read(pattern)
    os.chdir("/")
    assert (len(labels(loader)), len(list(flow))) == (50, 50)


def test_a_flows_cache_stays_where_it_was_named(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flow = stoker.read(photos).cache("kept").map(stoker.image.imagenet_eval(16)).batch(12)
    os.chdir(photos)
    list(flow)
    assert any((tmp_path / "kept").iterdir())


def test_an_exception_from_a_function_is_freed(numbers):
    class MineError(Exception):
        pass

    raised = weakref.WeakSet()

    def fail(_):
        raised.add(error := MineError())
        raise error

    for _ in range(5):
        with pytest.raises(MineError):
            list(make_loader(numbers).map(fail, concurrency=3))
    eventually(lambda: not stage_threads())
    list(stoker.from_values([0]))
    gc.collect()
    assert not raised
