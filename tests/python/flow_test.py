import collections
import itertools
import queue
import random
import threading
import traceback

import numpy as np
import pytest

import stoker
from stoker import image
from support import DATA, eventually, labels


def same(these, those):
    return all(
        np.array_equal(one[name], other[name])
        for one, other in zip(these, those, strict=True)
        for name in one
    )


def test_the_verbs_give_the_loaders_batches(photos):
    flow = stoker.read(photos, num_epochs=2, num_readers=4).shuffle(seed=7)
    flow = (
        flow.map(image.imagenet_train(32), concurrency=4).mix(cutmix_alpha=1).batch(5).prefetch(2)
    )
    loader = stoker.Loader(
        photos, batch_size=5, num_epochs=2, seed=7, image_size=32, cutmix_alpha=1
    )
    assert same(flow.start(), loader)
    assert same(flow, flow)


def test_operations_make_the_recipe_that_has_a_name(photos):
    def batches(recipe):
        return list(stoker.read(photos).map(recipe).batch(12))

    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    own = image.Recipe(image.RandomResizedCrop(32), image.RandomFlip())
    (mine,) = batches(own.then(image.Normalize(255 * mean, 255 * deviation)))
    (named,) = batches(image.imagenet_train(32))
    np.testing.assert_allclose(mine["image"], named["image"], atol=1e-5)


FOR_BOXES = (image.RandomIoUCrop, image.Mosaic, image.DropSmallBoxes)


@pytest.mark.parametrize(
    "kind", [x for x in image.Operation.__subclasses__() if x not in FOR_BOXES]
)
def test_each_operation_changes_some_image(photos, kind):
    settings = {
        image.Pad: [2],
        image.ResizeShortSide: [9],
        image.ColorJitter: [0.5],
        image.Clamp: [100, 110],
        image.Normalize: [(1, 2, 3)],
        image.RandomShortestSize: [[9]],
        image.ScaleJitter: [(8, 6), (1, 1)],
        image.RandomAffine: [(10, 20)],
        image.RandomRotation: [(10, 20)],
        image.RandomApply: [[image.Pad(2)]],
        image.RandomChoice: [[image.Pad(2), image.RandomFlip()]],
    }.get(kind, [(8, 6)] if "size" in kind.__dataclass_fields__ else [])

    def images(*operations):
        recipe = image.Recipe(*operations).with_dtype("float32").with_layout("channels_last")
        return [batch["image"] for batch in stoker.read(photos).map(recipe).batch(1)]

    changed = images(kind(*settings))
    assert not all(map(np.array_equal, changed, images()))
    if "size" in kind.__dataclass_fields__:
        # These two keep the proportions of 37 x 23, and the second rounds down.
        width = {image.ShrinkToFit: 5, image.ScaleJitter: 4}.get(kind, 6)
        assert changed[0].shape == (1, 8, width, 3)


def test_torchvisions_means_get_a_warning():
    with pytest.warns(UserWarning, match="by 255"):
        image.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    with pytest.raises(stoker.ConfigError, match="three"):
        image.Normalize((128,), (128,))


def test_python_stages_keep_the_order_and_resume_whatever_their_threads():
    def flow_of(concurrency):
        threads = {"concurrency": concurrency, "with_context": True}
        return (
            stoker.from_values(range(60), num_epochs=2, num_readers=concurrency)
            .shuffle(seed=3)
            .filter(lambda n, _: n % 7, **threads)
            .flat_map(lambda n, _: [n] * (n % 3), **threads)
            .shuffle(min_after_dequeue=5)
            .map(lambda n, context: (n, context.epoch, context.seed), **threads)
            .batch(4, collate=list)
        )

    whole = list(flow_of(1))
    rows = [row for batch in whole for row in batch]
    expected = {(n, epoch): n % 3 for n in range(60) if n % 7 and n % 3 for epoch in (0, 1)}
    assert collections.Counter(row[:2] for row in rows) == expected
    assert len({row[2] for row in rows}) == len(rows)

    rng = random.Random(5)
    for _ in range(15):
        stream = flow_of(rng.randint(1, 8)).start(memory_budget=rng.choice(["auto", "16K"]))
        first = list(itertools.islice(stream, rng.randint(0, len(whole))))
        assert first + list(flow_of(rng.randint(1, 8)).start(state=stream.save())) == whole


def test_a_function_is_called_once_for_each_element_under_a_tight_budget():
    calls = []

    def grow(number):
        calls.append(number)
        return bytes(100_000 if number > 3000 else 1)

    stream = stoker.from_values(range(4000)).map(grow).start(memory_budget="1M")
    assert max(len(calls) - taken for taken, _ in enumerate(stream) if taken > 3000) < 20
    assert sorted(calls) == list(range(4000))


def test_the_budget_sees_the_arrays_that_python_makes():
    made = []

    def make(number):
        made.append(number)
        return {"x": [np.empty(2**20, np.uint8)]}

    stream = stoker.from_values(range(500)).map(make).prefetch(400).start(memory_budget="40M")
    assert sum(len(made) - taken > 40 for taken, _ in enumerate(stream)) == 0


def test_calls_run_at_once():
    together = threading.Barrier(4, timeout=60)
    flow = stoker.from_values(range(4)).map(lambda _: together.wait(), concurrency=4)
    assert sorted(flow) == [0, 1, 2, 3]


def test_a_function_can_decode_records(numbers):
    def decode(record):
        features = record.features()
        return {
            "label": features["image/class/label"][0],
            "pixels": list(features["image/encoded"][0]),
            "from": record.location,
        }

    batch = next(iter(stoker.read(numbers).map(decode).batch(2)))
    assert batch["label"].tolist() == [0, 1]
    assert batch["pixels"].tolist() == [[0] * 4, [1] * 4]
    assert batch["from"][1].endswith("train-1: record 0 at byte 0")


def test_a_function_can_choose_the_records_that_a_recipe_decodes(photos):
    wide = stoker.read(photos).filter(lambda record: record.label == 1)
    for records in (wide, wide.cache()):
        assert labels(records.map(image.imagenet_eval(8)).batch(4)) == [1] * 6
    assert next(iter(wide)).bytes == (DATA / "images" / "wide.jpg").read_bytes()


def test_a_recipe_has_the_loaders_settings(photos, numbers):
    recipe = image.imagenet_eval(8).with_dtype("uint8")
    quick = recipe.with_decoding(dct_scaling=True, fast_idct=True)
    loader = stoker.Loader(
        photos,
        12,
        is_training=False,
        image_size=8,
        output_dtype="uint8",
        dct_scaling=True,
        fast_idct=True,
    )
    assert same(stoker.read(photos).map(quick).batch(12), loader)
    assert not same(stoker.read(photos).map(recipe).batch(12), loader)
    assert recipe.deferred_normalize() == loader.normalize is not None

    for kept, channels in ((image.Recipe(), 3), (image.Recipe().keeping_grey(), 1)):
        assert next(iter(stoker.read(numbers).map(kept).batch(1)))["image"].shape[-1] == channels


def test_a_recipe_decodes_records_from_python(photos):
    files = [
        (path.read_bytes(), int("wide" in path.parent.name)) for path in sorted(photos.glob("*/*"))
    ]
    recipe = image.imagenet_eval(16)
    from_files = stoker.read(photos).map(recipe).batch(5)
    for flow in (stoker.from_values(files), stoker.from_iterable(files)):
        assert same(stoker.from_records(flow).map(recipe).batch(5), from_files)

    levels = stoker.from_values([(np.full((2, 2), 64, np.uint8), 3)])
    (batch,) = (
        stoker.from_records(levels, encoding="pixels", shape=(2, 2, 1)).map(image.lenet(2)).batch(1)
    )
    assert (batch["image"].tolist(), labels([batch])) == ([[[[-0.5] * 2] * 2]], [3])


def test_a_cache_serves_the_next_start(tmp_path):
    path = tmp_path / "class" / "one.jpg"
    path.parent.mkdir()
    path.write_bytes((DATA / "images" / "wide.jpg").read_bytes())
    flow = stoker.read(tmp_path).cache().map(image.imagenet_eval(8)).batch(1)
    cold = list(flow)
    path.unlink()
    assert same(flow, cold)


class OddError(Exception):
    def __init__(self, code, detail):
        super().__init__(code)
        self.detail = detail


@pytest.mark.parametrize("source", [False, True])
def test_an_exception_arrives_whole_and_in_order(source):
    thrown = OddError(5, {"why": "because"})

    def fail_at_five(number):
        if number == 5:
            raise thrown from KeyError("the cause")
        return number

    if source:
        stream = stoker.from_iterable(map(fail_at_five, range(99))).start()
    else:
        stream = stoker.from_values(range(99)).map(fail_at_five, concurrency=3).start()
    assert list(itertools.islice(stream, 5)) == [0, 1, 2, 3, 4]
    for _ in range(2):
        with pytest.raises(OddError) as raised:
            next(stream)
        assert raised.value is thrown
    text = "".join(traceback.format_exception(thrown))
    assert "in fail_at_five" in text and "the cause" in text


def test_an_exception_is_told_its_record(numbers):
    with pytest.raises(ZeroDivisionError) as raised:
        list(stoker.read(numbers).map(lambda record: 1 / record.label, name="invert"))
    assert "'invert', at" in raised.value.__notes__[0]
    assert "train-0: record 0" in raised.value.__notes__[0]


def test_stop_iteration_in_a_function_is_not_the_end():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(stoker.from_values([1]).map(lambda _: next(iter(()))))
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(stoker.from_iterable(lambda: next(iter(()))))


def test_only_a_data_error_is_skipped():
    def check(number):
        if number % 10 == 3:
            raise stoker.DataError(f"{number} is bad")
        return number // (number != 25)

    flow = stoker.from_values(range(30)).map(check)
    skipped = []
    stream = flow.start(on_error="skip", on_skip=skipped.append)
    assert list(itertools.islice(stream, 22)) == [n for n in range(25) if n % 10 != 3]
    with pytest.raises(ZeroDivisionError):
        next(stream)
    assert list(map(str, skipped)) == ["3 is bad", "13 is bad", "23 is bad"]
    with pytest.raises(stoker.Error, match=r"max_errors=1 .* 13 is bad .* record 13"):
        list(flow.start(on_error="skip", max_errors=1))


def test_an_on_skip_that_raises_loses_no_element():
    def check(number):
        if number == 1:
            raise stoker.DataError("bad")
        return number

    stream = stoker.from_values(range(4)).map(check).start(on_error="skip", on_skip=lambda _: 1 / 0)
    assert next(stream) == 0
    with pytest.raises(ZeroDivisionError):
        next(stream)
    assert list(stream) == [2, 3]


def test_an_iterable_is_a_live_source_on_one_thread():
    def generate():
        for _ in range(1000):
            yield threading.get_ident()
        yield None

    flow = stoker.from_iterable(generate, capacity=3)
    for _ in range(2):
        *threads, last = flow
        assert (len(threads), len(set(threads)), last) == (1000, 1, None)
    with pytest.raises(stoker.ConfigError, match="cannot save"):
        flow.start().save()

    once = stoker.from_iterable(generate()).batch(100, collate=list)
    assert len(list(once)) == 11
    with pytest.raises(stoker.ConfigError, match="has fed a pipeline"):
        once.start()


def test_a_wait_with_a_time_out_loses_nothing():
    games = queue.Queue()
    stream = stoker.from_iterable(iter(games.get, None)).start()
    for timeout in (0, 0.06):
        with pytest.raises(TimeoutError):
            stream.next(timeout)
    games.put("won")
    assert stream.next(60) == "won"
    games.put(None)
    assert list(stream) == []


def test_a_generator_is_closed_with_its_pipeline():
    closed = threading.Event()

    def generate():
        try:
            yield from itertools.count()
        finally:
            closed.set()

    with stoker.from_iterable(generate).start() as stream:
        assert next(stream) == 0
    eventually(closed.is_set)
    with pytest.raises(stoker.Cancelled):
        next(stream)


def test_collate_stacks_inside_dictionaries_and_tuples():
    pair = collections.namedtuple("pair", "x name")
    batch = stoker.collate(
        [{"a": pair(np.ones(2), "p"), "b": (1, 0.5)}, {"a": pair(np.zeros(2), "q"), "b": (2, 1)}]
    )
    assert (batch["a"].x.tolist(), batch["a"].name) == ([[1, 1], [0, 0]], ["p", "q"])
    assert [column.tolist() for column in batch["b"]] == [[1, 2], [0.5, 1]]
    with pytest.raises(
        stoker.ConfigError, match=r"\['x'\] have different shapes, \(1,\) and \(2,\)"
    ):
        stoker.collate([{"x": [1]}, {"x": [1, 2]}])
    pixels, classes = stoker.collate([[np.ones(3), 4], [np.ones(3), 5]])
    assert (pixels.shape, classes.tolist()) == ((2, 3), [4, 5])
    with pytest.raises(stoker.ConfigError, match="keys"):
        stoker.collate([{"x": 1}, {"x": 1, "y": 2}])


@pytest.mark.parametrize(
    ("verb", "message"),
    [
        (lambda flow: flow.shuffle(capacity=5, min_after_dequeue=5), "must be below"),
        (lambda flow: flow.batch(0), "the batch size must be a whole number, at least 1"),
        (lambda flow: flow.map(3), "needs a function"),
        (lambda flow: flow.map(image.lenet()), "decodes records"),
        (lambda flow: flow.batch_share(2, worker_replicas=2, task=0).filter(bool), "out of step"),
        (lambda flow: flow.start(memory_budget="lots"), "memory_budget=lots"),
        (lambda flow: flow.start(on_error="ignore"), "'fail' or 'skip'"),
        (lambda flow: flow.start(state={}), "not one that Stoker saved"),
        (lambda _: image.Recipe(image.Resize("big")), "wrong kind of value for size"),
        (lambda _: image.Recipe(image.Resize(9, "cubic")), "bicubic"),
        (lambda _: image.Recipe(print), "none of stoker.image's operations"),
        (lambda _: stoker.from_values(iter([])), "from_iterable"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_its_verb(verb, message):
    with pytest.raises(stoker.ConfigError, match=message):
        verb(stoker.from_values(range(9)))


def test_no_data_is_an_error():
    with pytest.raises(stoker.DataError, match="empty"):
        list(stoker.from_values([]))
