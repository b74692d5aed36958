"""Nothing is lost, however a run ends."""

import resource
import signal
from pathlib import Path

from kills import kill_and_compare
from running import Background, files_of, run, stoker, write_script
from torch import nn


def test_a_torchscript_run_ends_with_the_same_bits_after_kills(records):
    layers = nn.Linear(64, 512), nn.BatchNorm1d(512), nn.RReLU(), nn.Dropout(), nn.Linear(512, 4)
    write_script("net.pt", *layers)
    flags = "--model_file=net.pt --num_clones=2 --batch_size=8"
    more = "--moving_average_decay=0.9 --validation_split=0.2 --eval_every_n_steps=40"
    moments = kill_and_compare(5, [records, *flags.split(), *more.split()])
    assert moments["saving"] >= 1


def test_signals_save_and_the_same_command_goes_on_in_the_same_folder(records):
    command = ["train", records, "--num_epochs=endless", "--batch_size=4"]
    with Background(*command) as unsaved:
        unsaved.process.kill()
    for number, speed in (signal.SIGINT, "--num_readers=1"), (signal.SIGTERM, "--clone_on_cpu"):
        with Background(*command, speed) as running:
            running.process.send_signal(number)
            status, log = running.end()
        assert status == 128 + number
        assert "Stopped, and saved runs/lenet-1/checkpoint-" in log
    assert "resuming from step" in log

    end = f"--max_number_of_steps={int(log.split('checkpoint-')[1].split('.')[0]) + 2}"
    whole = stoker(*command, end)
    assert "--train_dir=runs/lenet-1 goes on with that one" in whole["notices"]
    resumed = stoker(*command, end, "--train_dir=runs/lenet-1")
    assert whole["train_dir"] == "runs/lenet-2"
    assert files_of(resumed) == files_of(whole)


def test_two_runs_cannot_share_a_folder(records):
    command = ["train", records, "--num_epochs=endless", "--train_dir=run", "--threads_per_clone=1"]
    with Background(*command) as first:
        second = run(*command)
        assert first.process.poll() is None
    assert second.returncode == 2
    assert "another run is using run" in second.stderr


def test_a_disk_that_fills_leaves_the_checkpoint_before(records):
    def allow_little():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = ["train", records, "--train_dir=run", "--save_summaries_secs=0"]
    stoker(*command, "--max_number_of_steps=2")
    before = sorted(Path("run").glob("*checkpoint*"))
    flags = "--max_number_of_steps=4", "--save_interval_secs=0.0001", "--max_to_keep=1"
    failed = run(*command, *flags, preexec_fn=allow_little)
    assert failed.returncode == 1
    assert "step 3 is not saved: cannot write" in failed.stderr
    assert "The same command goes on from run/checkpoint-2.json" in failed.stderr
    assert sorted(Path("run").glob("*checkpoint*")) == before
    assert "resuming from step 2" in stoker(*command, *flags)["notices"]
