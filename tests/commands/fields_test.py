"""A run is scored, and goes on, with the label that it was trained on."""

import pytest
from running import example, files_of, stoker, write_records, write_tfrecord

TRAIN = ["train", "--data=data", "--batch_size=4"]


@pytest.fixture(autouse=True)
def _data_with_two_labels(_in_a_fresh_folder):
    """The usual label is 0 or 1, and `opposite` is always the other one."""
    records = [example(bytes([n] * 64), b"raw", n % 2, opposite=1 - n % 2) for n in range(9)]
    write_tfrecord("data/train-0", records)


def train(folder, steps, *flags):
    return stoker(*TRAIN, f"--train_dir={folder}", f"--max_number_of_steps={steps}", *flags)


def accuracy(*flags):
    return stoker("eval", "--data=data", "--checkpoint_path=run", *flags)["accuracy"]


def test_eval_scores_the_runs_label_unless_it_is_told_another():
    train("run", 1, "--label_field=opposite")
    by_default = accuracy()
    assert by_default == accuracy("--label_field=opposite")
    # Each of the nine answers is right by exactly one of the two labels.
    assert by_default == pytest.approx(1 - accuracy("--label_field=image/class/label"))


def test_eval_scores_the_usual_label_of_data_that_lacks_the_runs():
    train("run", 1, "--label_field=opposite")
    write_records("other", [2])
    assert stoker("eval", "--data=other", "--checkpoint_path=run")["examples"] == 2


def test_a_run_keeps_its_label_through_two_resumes():
    train("run", 1, "--label_field=opposite")
    train("run", 2)
    assert files_of(train("run", 3)) == files_of(train("whole", 3, "--label_field=opposite"))
