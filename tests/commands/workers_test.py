"""Several workers, on MPI through shared memory."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from running import BUILD, Background, arrays, mpirun, run, stoker, write_records, write_script
from torch import nn


@pytest.fixture
def smooth():
    """A model with no kink, at which rounding could send two runs different ways."""
    write_script("net.pt", nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 4))
    return ["--model_file=net.pt", "--optimizer=momentum", "--learning_rate=0.1"]


def assert_close(these, those):
    for name, values in arrays(those).items():
        np.testing.assert_allclose(arrays(these)[name], values, atol=2e-6)


def test_workers_follow_one_clone_and_go_on_as_any_other_number(records, smooth):
    train = ["train", records, *smooth, "--num_epochs=2", "--preprocessing_name=cifarnet"]
    train += [
        "--validation_split=0.2",
        "--learning_rate_decay_type=cosine",
        "--num_epochs_per_decay=2",
    ]
    one = stoker(*train, "--batch_size=12", "--train_dir=one")
    four = stoker(
        *train, "--batch_size=3", "--num_clones=2", "--worker_replicas=2", "--train_dir=four"
    )
    assert "2 workers (MPI), each with 2 clones" in four["notices"]
    assert (four["step"], four["best"]["accuracy"]) == (one["step"], one["best"]["accuracy"])
    assert four["loss"] == pytest.approx(one["loss"], abs=1e-6)
    assert_close(four, one)

    train.append("--train_dir=changing")
    stoker(*train, "--batch_size=4", "--max_number_of_steps=3", launcher=mpirun(3))
    stoker(*train, "--batch_size=12", "--max_number_of_steps=8")
    assert_close(stoker(*train, "--batch_size=6", launcher=mpirun(2)), one)


@pytest.mark.parametrize("shard", ["records", "files"])
def test_few_uneven_files_with_bad_records_end_and_count_each_record_once(shard, smooth):
    write_records("data", [40, 3], bad={1, 2, 3, 4, 5, 41})
    flags = ["--data=data", "--on_error=skip", "--batch_size=4", f"--shard={shard}"]
    trained = stoker("train", *flags, *smooth, "--num_epochs=2", "--worker_replicas=3")
    assert trained["skipped"] == 12
    flags.append(f"--checkpoint_path={trained['train_dir']}")
    one, three = stoker("eval", *flags), stoker("eval", *flags, launcher=mpirun(3))
    assert (three["examples"], three["skipped"], three["accuracy"]) == (37, 6, one["accuracy"])
    assert three["loss"] == pytest.approx(one["loss"], rel=1e-5)


@pytest.mark.parametrize(("side", "shard"), [(330, "records"), (40, "files")])
def test_each_worker_reads_about_its_share_of_the_bytes(side, shard):
    write_records("data", [8_000_000 // side**2] * 4, side)
    write_script("net.pt", nn.Linear(64, 4))
    Path("data/labels.txt").write_text("a\nb\nc\nd\n")
    Path("count.sh").write_text('"$@"; grep rchar /proc/$$/io > "read-$OMPI_COMM_WORLD_RANK"')
    flags = ["--data=data", "--model_file=net.pt", "--preprocessing_name=lenet", "--image_size=8"]
    stoker("train", *flags, "--max_number_of_steps=0", "--train_dir=run")
    launcher = [*mpirun(2), "sh", "count.sh"]
    stoker("eval", "--data=data", "--checkpoint_path=run", f"--shard={shard}", launcher=launcher)
    for rank in 0, 1:
        assert int(Path(f"read-{rank}").read_text().split()[1]) < 0.6 * 32_000_000


def test_a_signal_saves_a_death_ends_all_and_the_same_command_goes_on(records, smooth):
    command = [
        "train",
        records,
        *smooth,
        "--num_epochs=endless",
        "--worker_replicas=2",
        "--shard=files",
    ]
    command += ["--worker_timeout_secs=3"]
    with Background(*command) as running:
        running.process.send_signal(signal.SIGINT)
        status, log = running.end()
    assert (status, "Stopped, and saved" in log) == (130, True), log

    for number, message in (signal.SIGKILL, "has died"), (signal.SIGSTOP, "no sign of life"):
        with Background(*command) as running:
            os.kill(running.workers()[1], number)
            status, log = running.end()
        assert (status, message in log, "resuming from" in log) == (1, True, True), log
        assert "has changed" not in log


def test_one_workers_error_is_shown_and_everyones_only_once(smooth):
    write_records("data", [64], bad={63})
    flags = [
        "train",
        "--data=data",
        *smooth,
        "--worker_replicas=2",
        "--noshuffle",
        "--batch_size=4",
    ]
    failed = run(*flags)
    assert failed.returncode == 1
    assert "record 63" in failed.stderr
    assert [path.name for path in Path("runs").glob("*/checkpoint-*.json")] == ["checkpoint-7.json"]
    failed = run(*flags, "--optimizer=adm")
    assert (failed.returncode, failed.stderr.count("unknown optimizer")) == (2, 1)
    assert "through a launcher" in run(*flags, "--task=1").stderr


def test_a_one_task_step_of_slurm_can_start_workers(records, smooth):
    step = {
        "SLURM_JOBID": "7",
        "SLURM_JOB_ID": "7",
        "SLURM_STEP_ID": "0",
        "SLURM_NODELIST": "node1",
    }
    step |= {"SLURM_STEP_NUM_TASKS": "1", "SLURM_TASKS_PER_NODE": "1", "PMI_SIZE": "1"}
    flags = [records, *smooth, "--worker_replicas=2", "--max_number_of_steps=1"]
    assert "2 workers (MPI)" in stoker("train", *flags, env=os.environ | step)["notices"]


def test_one_worker_loads_no_mpi():
    assert "libmpi" not in subprocess.check_output(["ldd", BUILD / "stoker-trainer"], text=True)
