import json

import pytest

import stoker
from support import labels

CLUSTER = {"chief": ["a"], "worker": ["b", "c"], "ps": ["d"]}


def tf_config(job, index):
    return {"TF_CONFIG": json.dumps({"cluster": CLUSTER, "task": {"type": job, "index": index}})}


@pytest.fixture
def worker_in(numbers, monkeypatch):
    def find(environment, **options):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        loader = stoker.Loader(numbers, **options)
        return loader.task, loader.worker_replicas

    return find


@pytest.mark.parametrize(
    ("environment", "worker"),
    [
        ({}, (0, 1)),
        ({"RANK": "2", "WORLD_SIZE": "4"}, (2, 4)),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "3"}, (1, 3)),
        ({"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "8"}, (5, 8)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (0, 1)),  # A batch script, with no srun.
        (
            {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "RANK": "9", "WORLD_SIZE": "16"},
            (9, 16),
        ),
        (tf_config("chief", 0), (0, 3)),
        (tf_config("worker", 1), (2, 3)),
        (tf_config("evaluator", 0), (0, 1)),
        ({"TF_CONFIG": "{}"}, (0, 1)),
    ],
)
def test_the_launcher_says_which_worker_it_is(worker_in, environment, worker):
    assert worker_in(environment) == worker


def test_what_is_given_overrides_the_launcher(worker_in):
    torchrun = {"RANK": "2", "WORLD_SIZE": "4"}
    assert worker_in(torchrun, worker_replicas=1) == (0, 1)
    assert worker_in(torchrun, worker_replicas=2, task=1) == (1, 2)
    assert worker_in(torchrun, worker_replicas=4) == (2, 4)
    assert worker_in(torchrun, task=0) == (0, 4)
    with pytest.raises(stoker.ConfigError, match="Give task too"):
        worker_in(torchrun, worker_replicas=2)


@pytest.mark.parametrize(
    "environment",
    [
        {"RANK": "4", "WORLD_SIZE": "4"},
        {"RANK": "x", "WORLD_SIZE": "4"},
        {"TF_CONFIG": "{"},
        {"TF_CONFIG": "[]"},
    ],
)
def test_a_launcher_that_makes_no_sense_is_an_error(worker_in, environment):
    with pytest.raises(stoker.ConfigError, match=next(iter(environment))):
        worker_in(environment)


@pytest.mark.parametrize("replicas", [2, 3, 7])
def test_all_take_as_many_steps_and_share_each_record_once(numbers, replicas):
    loaders = [
        stoker.Loader(numbers, batch_size=8, num_epochs=1, worker_replicas=replicas, task=task)
        for task in range(replicas)
    ]
    for _ in range(2):
        shares = [list(loader) for loader in loaders]
        assert {len(share) for share in shares} == {len(loaders[0])}
        assert sorted(label for share in shares for label in labels(share)) == list(range(50))


def test_a_state_suits_another_number_of_workers(numbers):
    def make(size, **worker):
        return stoker.Loader(numbers, batch_size=size, num_epochs=1, **worker)

    half, whole = make(4, worker_replicas=2, task=1), make(8)
    batches = iter(half)
    next(batches)
    whole.load_state_dict(half.state_dict())
    assert labels(whole) == labels(make(8))[8:]


def test_python_values_are_shared_out_too(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert list(stoker.from_values(range(9)).batch_share(2, collate=list)) == [[2, 3], [6], [8]]


def test_a_worker_fetches_and_maps_only_its_own_values():
    fetched = []

    class Values:
        def __len__(self):
            return 25

        def __getitem__(self, index):
            fetched.append(index)
            return index

    flow = stoker.from_values(Values()).map(str).shuffle(seed=2)
    flow = flow.map(lambda text, context: (int(text), context.seed), with_context=True)
    whole = list(flow.batch(8, collate=list, drop_remainder=True))
    fetched.clear()
    mine = list(flow.batch_share(4, worker_replicas=2, task=1, collate=list, drop_remainder=True))
    assert mine == [batch[4:] for batch in whole]
    assert fetched == [value for batch in mine for value, _ in batch] != sorted(fetched)


def test_an_empty_last_batch_has_the_form_of_the_others():
    flow = stoker.from_values([{"x": ([n, n], "text")} for n in range(3)])
    _, last = flow.batch_share(1, worker_replicas=2, task=1)
    assert (last["x"][0].shape, last["x"][1]) == ((0, 2), [])


def test_a_worker_that_looks_at_a_batch_stays_in_the_others_epoch(numbers):
    first, second = (
        stoker.Loader(numbers, batch_size=8, num_epochs=1, worker_replicas=2, task=task)
        for task in (0, 1)
    )
    for _ in range(2):
        next(iter(first))
        assert sorted(labels(first) + labels(second)) == list(range(50))


def test_workers_with_files_of_their_own_read_each_record_once_and_train_only_endlessly(numbers):
    options = {"batch_size": 8, "shard": "files", "worker_replicas": 2}
    loaders = [stoker.Loader(numbers, is_training=False, task=task, **options) for task in (0, 1)]
    assert sorted(map(labels, loaders)) == [list(range(0, 50, 2)), list(range(1, 50, 2))]
    with pytest.raises(TypeError, match="length of its own"):
        len(loaders[0])
    with pytest.raises(stoker.ConfigError, match="endless"):
        next(iter(stoker.Loader(numbers, task=0, num_epochs=2, **options)))


def test_a_validation_split_divides_the_records_alike_for_any_seed(numbers):
    held = labels(stoker.Loader(numbers, validation_split=0.3, is_training=False))
    rest = stoker.Loader(numbers, validation_split=0.3, seed=5, batch_size=1, num_epochs=1)
    assert 0 < len(held) < len(rest)
    assert sorted(held + labels(rest)) == list(range(50))
