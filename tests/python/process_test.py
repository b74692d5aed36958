"""Threads, signals, forks, the interpreter's exit, and what the wheel holds."""

import ast
import gc
import itertools
import json
import signal
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import pytest

import stoker
from support import eventually, labels, python, run, stage_threads

PACKAGE = Path(stoker.__file__).parent


def test_other_threads_run_while_one_waits():
    go = threading.Event()
    stream = stoker.from_iterable(lambda: [go.wait(60)]).start()
    threading.Timer(0.05, go.set).start()
    assert list(stream) == [True]


def test_several_threads_take_each_batch_once(numbers):
    stream = iter(stoker.Loader(numbers, batch_size=1, num_epochs=20))
    taken = []
    threads = [threading.Thread(target=lambda: taken.extend(labels(stream))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(taken) == sorted(list(range(50)) * 20)


def test_closing_wakes_a_consumer_and_does_not_wait_for_a_function():
    inside, leave = threading.Event(), threading.Event()
    stream = stoker.from_values([1]).map(lambda _: inside.set() or leave.wait()).start()
    threading.Thread(target=lambda: inside.wait() and stream.close()).start()
    with pytest.raises(stoker.Cancelled):
        next(stream)
    leave.set()


def test_a_function_can_close_its_own_pipeline():
    started = threading.Event()
    stream = stoker.from_values(range(9)).map(lambda _: started.wait() and stream.close()).start()
    started.set()
    with pytest.raises(stoker.Cancelled):
        list(stream)


def test_a_wait_can_be_interrupted_and_loses_nothing():
    go = threading.Event()
    stream = stoker.from_values(range(3)).map(lambda n: go.wait() and n).start()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        next(stream)
    go.set()
    assert list(stream) == [0, 1, 2]


def test_a_traceback_that_is_kept_does_not_keep_the_pipeline():
    go = threading.Event()
    flow = stoker.from_values([1], num_epochs="endless").map(lambda _: go.wait())
    with pytest.raises(KeyboardInterrupt) as kept:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        for _ in flow:
            pass
    go.set()
    eventually(lambda: not stage_threads())
    assert kept.traceback


@pytest.mark.parametrize("seconds", [0, 0.002])
def test_interrupts_at_any_moment_lose_nothing(seconds):
    def interrupt(_number, frame):
        if frame.f_code.co_filename == stoker._stream.__file__ and frame.f_code.co_name == "next":
            raise KeyboardInterrupt

    count = 100 if seconds else 20_000
    values = stoker.from_values(range(count), num_epochs="endless")
    flow = values.map(lambda n: (seconds and time.sleep(seconds)) or n)
    deadline = time.monotonic() + 60
    stream, seen, saves = flow.start(), [], []
    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.005)
    try:
        # It goes on until enough of the timer's signals have landed inside `next`.
        while len(seen) < count or len(saves) < 10:
            assert time.monotonic() < deadline
            try:
                seen.append(next(stream))
            except KeyboardInterrupt:
                saves.append((len(seen), stream.save()))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert seen == [n % count for n in range(len(seen))]
    assert all(next(flow.start(state=state)) == done % count for done, state in saves[:20])


def test_a_second_interrupt_right_behind_the_first_loses_nothing():
    both = signal.SIGUSR1, signal.SIGUSR2
    stream = stoker.from_values([1, 2]).start()
    before = [signal.signal(number, signal.default_int_handler) for number in both]
    signal.pthread_sigmask(signal.SIG_BLOCK, both)
    try:
        for number in both:
            signal.pthread_kill(threading.get_ident(), number)
        # Both signals arrive at once, while `next` holds the element.
        stream._convert = lambda _: signal.pthread_sigmask(signal.SIG_UNBLOCK, both)
        with pytest.raises(KeyboardInterrupt):
            next(stream)
    finally:
        for number, handler in zip(both, before, strict=True):
            signal.signal(number, handler)
    stream._convert = None
    assert list(stream) == [1, 2]


def test_a_job_that_turns_slow_ends_early_and_at_a_close():
    calls = []

    def slow_from_3000(number):
        calls.append(number)
        time.sleep(0.06 * (number >= 3000))
        return number

    with stoker.from_values(range(9000)).map(slow_from_3000).start() as stream:
        assert next(itertools.islice(stream, 3000, None)) == 3000
    eventually(lambda: not stage_threads())
    assert calls[-1] < 3050


@pytest.mark.parametrize(
    "flow",
    [
        "stoker.Loader(sys.argv[1])",
        "stoker.from_values([1]).map(lambda _: time.sleep(999))",
        "stoker.from_iterable(lambda: time.sleep(999))",
    ],
)
def test_ctrl_c_ends_the_program(numbers, flow):
    script = f"import stoker, sys, time\nit = iter({flow})\nprint(flush=True)\nfor _ in it: pass"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, numbers], text=True, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
            assert process.returncode == -signal.SIGINT
        finally:
            process.kill()


def test_the_interpreter_exits_in_silence_with_pipelines_running(numbers):
    script = """
        import itertools, sys, threading, stoker
        loader = stoker.Loader(sys.argv[1]).map(dict, concurrency=2)
        running = [iter(loader), iter(stoker.from_iterable(itertools.count).map(str))]
        def drain(stream):
            try:
                for _ in stream: pass
            except stoker.Cancelled:
                pass
        def count():
            while True: len(stoker.Loader(sys.argv[1], num_epochs=1))
        threading.Thread(target=count, daemon=True).start()
        for stream in running:
            next(stream)
            threading.Thread(target=drain, args=[stream], daemon=True).start()
    """
    for _ in range(5):
        result = python(script, numbers)
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_a_forked_child_gets_an_error_and_the_parent_goes_on(numbers):
    script = """
        import os, sys, stoker
        def fork(*actions):
            if os.fork() == 0:
                for action in actions:
                    try:
                        print(action())
                    except stoker.Error as error:
                        print("refused" if "fork" in str(error) else error)
                sys.exit()
            assert os.wait()[1] == 0
        loader = stoker.Loader(sys.argv[1], batch_size=1, num_epochs=1).map(dict)
        count = lambda batches: sum(1 for _ in batches)
        fork(lambda: count(loader))
        stream = iter(loader)
        kept = next(stream)
        fork(lambda: next(stream), lambda: count(loader), loader.state_dict, lambda: len(kept))
        print(count(stream))
    """
    result = python(script, numbers)
    assert result.stdout.split() == ["50", "refused", "refused", "refused", "2", "49"], (
        result.stderr
    )
    assert result.returncode == 0


def test_running_a_cell_again_leaves_nothing_behind(numbers):
    cell = "loader = stoker.Loader(data).map(dict); batches = iter(loader); batch = next(batches)"
    names = {"stoker": stoker, "data": numbers}

    def held():
        return [len(list(Path(f"/proc/self/{kind}").iterdir())) for kind in ("task", "fd")]

    exec(cell, names)
    first, before = labels([names["batch"]]), held()
    for _ in range(100):
        exec(cell, names)
    assert labels([names["batch"]]) == first
    names.clear()
    eventually(lambda: not stage_threads())
    assert all(now <= then for now, then in zip(held(), before, strict=True))


def test_a_pipeline_in_a_cycle_is_collected_with_its_elements():
    class Element:
        pass

    class Trainer:
        def __init__(self):
            flow = stoker.from_values([0], num_epochs="endless").map(self.make).prefetch(3)
            self.stream = flow.start(on_skip=self.make)

        def make(self, _):
            element = Element()
            alive.add(element)
            return element

    alive = weakref.WeakSet()
    trainer = Trainer()
    assert len(list(itertools.islice(trainer.stream, 5))) == 5
    gone = weakref.ref(trainer)
    del trainer
    eventually(lambda: gc.collect() >= 0 and gone() is None and not alive and not stage_threads())


def test_loads_no_framework_and_only_its_own_copies_of_its_libraries(numbers):
    script = """
        import json, sys, stoker
        next(iter(stoker.Loader(sys.argv[1])))
        print(json.dumps([list(sys.modules), open("/proc/self/maps").read()]))
    """
    modules, maps = json.loads(python(script, numbers).stdout)
    assert not {"torch", "jax"} & set(modules)
    assert "libtorch" not in maps
    for library in ("libstoker_pipeline", "libtbb", "libjpeg", "libhwy"):
        places = {line.split(maxsplit=5)[5] for line in maps.splitlines() if f"/{library}" in line}
        assert {Path(place).parent for place in places} == {PACKAGE / "lib"}


def test_carries_the_commands_that_need_no_libtorch(numbers):
    inspected = run(sys.executable, "-m", "stoker", "inspect", numbers, "--json")
    assert json.loads(inspected.stdout)["records"] == 50
    assert run(sys.executable, "-m", "stoker", "--version").stdout.split()[1] == stoker.__version__
    refused = run(sys.executable, "-m", "stoker", "train")
    assert refused.returncode == 2 and "libtorch" in refused.stderr


def test_the_stubs_name_what_the_binding_has():
    def declared(body):
        named = (
            getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", "_")
            for node in body
        )
        return {name for name in named if not name.startswith("_")}

    def present(thing):
        return {name for name in vars(thing) if not name.startswith("_")}

    stubs = ast.parse((PACKAGE / "_core.pyi").read_text()).body
    assert (PACKAGE / "py.typed").exists()
    assert declared(stubs) == present(stoker._core)
    for node in stubs:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            assert declared(node.body) == present(getattr(stoker._core, node.name))
