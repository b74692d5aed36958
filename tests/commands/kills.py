"""Kills a run at random times, and compares its end with an unbroken run's.

python kills.py KILLS FLAG…    in an empty folder

The flags are `stoker train`'s. The run is given its end only after the last kill, so that it cannot
finish before one. The flags must therefore set no end, and no rate that depends on it.
"""

import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from running import STOKER, Background, files_of, stoker

STEPS_AFTER_THE_KILLS = 100


def steps_of(pattern):
    return {int(re.findall(r"\d+", path.name)[0]) for path in Path("broken").glob(pattern)}


def saved_step():
    return max(steps_of("checkpoint-*.json"), default=0)


def unfinished_saves():
    """The optimizer's file is the first that a save writes, and the JSON the last."""
    begun = steps_of("checkpoint-*.optimizer.safetensors")
    saved = saved_step()
    return {step for step in begun if step > saved}


def freeze_in_a_save(process, left_by_earlier_kills):
    """Looks only while the process is stopped, so the save cannot end before the kill."""
    deadline = time.monotonic() + 120
    while True:
        process.send_signal(signal.SIGSTOP)
        stopped = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert stopped.si_code == os.CLD_STOPPED, "the run ended by itself"
        if unfinished_saves() - left_by_earlier_kills:
            return
        assert time.monotonic() < deadline, "the run was never seen in a save"
        process.send_signal(signal.SIGCONT)
        time.sleep(0.001)


def kill_once(number, command, chance):
    """Returns what the run was doing. Of five kills, one waits for a save and one comes early."""
    if number % 5 == 4:
        with subprocess.Popen([STOKER, *command], stderr=subprocess.DEVNULL) as process:
            time.sleep(chance.uniform(0, 1))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        return "starting"
    before = unfinished_saves()
    with Background(*command) as running:
        time.sleep(chance.uniform(0, 0.3))
        if number % 5 == 2:
            freeze_in_a_save(running.process, before)
        running.process.kill()
    assert running.process.returncode == -signal.SIGKILL, running.log.read_text()
    return "saving" if unfinished_saves() - before else "stepping"


def kill_and_compare(kills, flags):
    """Returns how many of the kills found the run doing what."""
    broken = ["train", *flags, "--train_dir=broken"]
    endless = [*broken, "--num_epochs=endless", "--save_interval_secs=0.02", "--max_to_keep=2"]
    chance = random.Random(0)
    moments = Counter(kill_once(number, endless, chance) for number in range(kills))

    reached = saved_step()
    end = f"--max_number_of_steps={reached + STEPS_AFTER_THE_KILLS}"
    resumed = stoker(*broken, end)
    whole = stoker("train", *flags, "--train_dir=whole", end)
    assert f"resuming from step {reached:,} " in resumed["notices"]
    assert files_of(resumed) == files_of(whole)
    if "best" in whole:
        assert resumed["best"] | {"checkpoint": ""} == whole["best"] | {"checkpoint": ""}
    return moments


if __name__ == "__main__":
    print(
        "The same bits, after kills while", dict(kill_and_compare(int(sys.argv[1]), sys.argv[2:]))
    )
