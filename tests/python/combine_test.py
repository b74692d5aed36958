"""Mixes, concats and zips, operators that keep state, workers' own files, and sampling."""

import threading

import pytest

import stoker
from support import eventually


def write_lines(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def texts(records):
    return [record.bytes.decode() for record in records]


def in_pieces(flow, size, **options):
    """All the elements, from runs that each stop after `size` of them."""
    state, everything = None, []
    while True:
        with flow.start(state=state, **options) as stream:
            piece = [value for _, value in zip(range(size), stream, strict=False)]
            state = stream.save()
        everything += piece
        if len(piece) < size:
            return everything


class Pairs(stoker.Operator):
    """Numbers the pairs of all epochs. An epoch's odd element stays alone."""

    def __init__(self):
        self.count, self.held = 0, []

    def process(self, value):
        self.held.append(value)
        if len(self.held) == 2:
            yield from self.flush()

    def flush(self):
        held, self.held = self.held, []
        if held:
            self.count += 1
            yield (self.count, *held)

    def save(self):
        return None if self.held else str(self.count)

    def restore(self, saved):
        self.count = int(saved)


class Doubler(stoker.Operator):
    def process(self, value):
        if value == 2:
            raise stoker.DataError("two")
        return [value, value]


def test_a_mix_of_flows_draws_by_the_weights():
    parts = [
        (stoker.from_values(name, num_epochs="endless"), 3 - 2 * i) for i, name in enumerate("ab")
    ]
    drawn = list(stoker.mix_by_weight(parts, length=4000))
    assert len(drawn) == 4000
    assert drawn.count("a") == pytest.approx(3000, abs=110)  # Four deviations.


def test_a_mix_takes_a_data_set_beside_another_flow(tmp_path):
    lines = stoker.read(write_lines(tmp_path / "a.txt", ["a"]))
    mixed = stoker.mix_by_weight([(lines, 1), (stoker.from_values([7]), 1)])
    assert {getattr(value, "bytes", value) for value in mixed} == {b"a", 7}


def test_a_concat_of_data_sets_is_decoded_without_python(tmp_path):
    parts = [stoker.read(write_lines(tmp_path / f"{name}.txt", [name])) for name in "ba"]
    (batch,) = stoker.concat(parts).as_stored().batch(2)
    assert batch["text"].tobytes() == b"ba"


def test_a_concat_can_begin_with_a_live_flow():
    assert list(stoker.concat([stoker.from_iterable("ab"), stoker.from_values("cd")])) == list(
        "abcd"
    )


def test_a_zip_of_named_data_sets_has_the_fields_of_all(tmp_path):
    german = stoker.read(write_lines(tmp_path / "de.txt", ["grün", "weiß", "rot"]))
    english = stoker.read(write_lines(tmp_path / "en.txt", ["green", "white", "red"]))
    pairs = stoker.zip(de=german, en=english).shuffle(seed=1)
    (batch,) = pairs.features("de/text:string,en/text:string").batch(3)
    words = dict(zip(batch["de/text"], batch["en/text"], strict=True))
    assert words == {"grün": "green", "weiß": "white", "rot": "red"}
    with pytest.raises(stoker.ConfigError, match="all have names"):
        stoker.zip(german, en=english)


def test_a_zip_gives_tuples(tmp_path):
    lines = stoker.read(write_lines(tmp_path / "a.txt", "ab")).map(lambda line: line.bytes)
    assert list(stoker.zip(lines, stoker.from_values([1, 2]))) == [(b"a", 1), (b"b", 2)]


def test_a_shuffle_after_a_zip_keeps_its_pairs():
    pairs = [(i, -i) for i in range(50)]
    flow = stoker.zip(stoker.from_values(range(50)), stoker.from_values(range(0, -50, -1)))
    shuffled = list(flow.shuffle(min_after_dequeue=0))
    assert shuffled != pairs
    assert sorted(shuffled) == pairs


def test_a_zip_refuses_a_shuffled_part():
    with pytest.raises(stoker.ConfigError, match="part 1 is shuffled"):
        stoker.zip(stoker.from_values("ab"), stoker.from_values("ab").shuffle())


def test_a_star_import_leaves_the_built_in_zip():
    names = {}
    exec("from stoker import *", names)
    assert "concat" in names
    assert "zip" not in names


def test_what_is_no_list_of_flows_is_refused():
    with pytest.raises(stoker.ConfigError, match="not a list"):
        stoker.zip([stoker.from_values("a")])
    with pytest.raises(stoker.ConfigError, match="list of flows"):
        stoker.concat(stoker.from_values("a"))


def test_nested_junctions_resume_where_they_were():
    numbers = stoker.from_values(range(20), num_epochs=2)
    pairs = stoker.zip(numbers, numbers.map(str))
    flow = stoker.mix_by_weight([(stoker.concat([numbers.shuffle(), pairs]), 2), (numbers, 1)])
    assert in_pieces(flow, 7, seed=3) == list(flow.start(seed=3))


def test_the_statistics_say_which_stages_feed_a_junction():
    with stoker.concat([stoker.from_values("a"), stoker.from_values("b")]).start() as stream:
        stages = stream.statistics()["stages"]
    feeders = [stages[index] for index in stages[-1]["inputs"]]
    assert [(stage["name"], stage["part"]) for stage in feeders] == [("get", "0"), ("get", "1")]


def test_an_operator_is_flushed_after_each_epoch():
    flow = stoker.from_values("abc", num_epochs=2).through(Pairs)
    assert list(flow) == [(1, "a", "b"), (2, "c"), (3, "a", "b"), (4, "c")]


def test_after_a_mix_an_operator_is_flushed_only_at_the_end():
    parts = [(stoker.from_values("a", num_epochs=20), 1), (stoker.from_values("b" * 21), 1)]
    sizes = [len(row) - 1 for row in stoker.mix_by_weight(parts).through(Pairs)]
    assert sizes == [2] * 20 + [1]


@pytest.mark.parametrize("size", [1, 3, 400])
def test_an_operator_resumes_from_its_saved_state(size):
    count = 7 if size < 100 else 1001
    expected = []
    for _ in range(2):
        for first in range(0, count, 2):
            expected.append((len(expected) + 1, *range(first, min(first + 2, count))))
    assert (
        in_pieces(stoker.from_values(range(count), num_epochs=2).through(Pairs), size) == expected
    )


def test_an_operator_that_cannot_restore_stops_a_run_that_skips():
    class Forgetful(Pairs):
        def restore(self, saved):
            raise stoker.DataError("no")

    flow = stoker.from_values(range(10)).through(Forgetful)
    with flow.start() as stream:
        next(stream)
        state = stream.save()
    with pytest.raises(stoker.StateMismatch, match="cannot restore"):
        list(flow.start(state=state, on_error="skip"))


def test_an_operator_without_save_keeps_its_pipeline_from_saving():
    with stoker.from_values([1]).through(Doubler).start() as stream:
        assert list(stream) == [1, 1]
        with pytest.raises(stoker.ConfigError, match="cannot save"):
            stream.save()


def test_an_operators_error_comes_in_order_and_names_its_record():
    stream = stoker.from_values([1, 2, 3]).through(Doubler, name="double").start()
    assert [next(stream), next(stream)] == [1, 1]
    with pytest.raises(stoker.DataError, match="two") as raised:
        next(stream)
    assert raised.value.__notes__ == ["in Stoker's stage 'double', at record 1"]


def test_an_operator_goes_on_after_a_skipped_element():
    flow = stoker.from_values([1, 2, 3]).through(Doubler)
    assert list(flow.start(on_error="skip", on_skip=lambda _: None)) == [1, 1, 3, 3]


def test_closing_does_not_wait_for_an_operator_that_is_stuck_in_its_flush():
    entered, release, left = threading.Event(), threading.Event(), threading.Event()

    class Stuck(Doubler):
        def flush(self):
            entered.set()
            release.wait(30)
            left.set()
            return ()

    with stoker.from_values([1]).through(Stuck).prefetch(8).start():
        eventually(entered.is_set)
    assert not left.is_set()
    release.set()


def test_through_refuses_an_operator_that_is_made_already():
    with pytest.raises(stoker.ConfigError, match="function that makes one"):
        stoker.from_values([1]).through(Pairs())


def test_workers_with_their_own_files_have_each_line_once(tmp_path):
    for name in "abcd":
        write_lines(tmp_path / "text" / f"{name}.txt", [f"{name}0", f"{name}1"])
    data = stoker.read(tmp_path / "text")
    first, second = (texts(data.shard_files(worker_replicas=2, task=task)) for task in (0, 1))
    assert len({line[0] for line in first}) == 2
    assert sorted(first + second) == [f"{name}{i}" for name in "abcd" for i in (0, 1)]


def test_shard_files_asks_the_launcher_which_worker_this_is(tmp_path, monkeypatch):
    for name in "ab":
        write_lines(tmp_path / "text" / f"{name}.txt", [name])
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert texts(stoker.read(tmp_path / "text").shard_files()) == ["b"]


def test_sampling_never_draws_a_record_of_no_weight(tmp_path):
    data = stoker.read(write_lines(tmp_path / "a.txt", "abc"), num_epochs=20)
    drawn = texts(data.sample([1, 0, 1]))
    assert len(drawn) == 60
    assert set(drawn) == {"a", "c"}


def test_sampling_repeats_each_draw_in_a_row(tmp_path):
    drawn = texts(stoker.read(write_lines(tmp_path / "a.txt", "abcdef")).sample(repeats=2))
    assert drawn[::2] == drawn[1::2]
    assert len(set(drawn)) == 3
