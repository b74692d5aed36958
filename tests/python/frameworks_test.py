"""Lightning, accelerate and transformers on two ranks, which meet through a file and talk over the
loopback interface. frameworks.py is what each rank runs."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from support import run
from torch_data import assert_same


@pytest.fixture(scope="module")
def ranks(pictures, tmp_path_factory):
    output = tmp_path_factory.mktemp("frameworks")

    def rank(number):
        variables = {"RANK": str(number), "LOCAL_RANK": str(number), "WORLD_SIZE": "2"}
        variables |= {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "MASTER_PORT": "1"}
        variables |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
        script = Path(__file__).with_name("frameworks.py")
        return run(sys.executable, "-B", script, pictures, output, env=variables, cwd=output)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(rank, (0, 1)))
    assert not any(one.returncode for one in results), "\n".join(one.stderr for one in results)
    return [torch.load(output / f"{number}.pt") for number in (0, 1)]


@pytest.mark.parametrize("framework", ["lightning", "accelerate", "transformers"])
def test_each_rank_gets_what_pytorchs_loader_gives_it(ranks, framework):
    for results in ranks:
        both = results[f"with_{framework}"]
        assert_same(both["stoker"], both["pytorch"], 1e-5)


def test_accelerate_gathers_each_record_once_and_resumes(ranks):
    ours = ranks[1]["with_accelerate"]["stoker"]
    assert ours["gathered"].unique(dim=0).shape[0] == len(ours["gathered"]) == 11
    assert_same(ours["rest"], ours["epochs"][1][2:])


def test_transformers_resumes(ranks):
    ours = ranks[1]["with_transformers"]["stoker"]
    assert_same(ours["rest"]["seen"], ours["whole"]["seen"][4:])


def test_a_resumed_run_gets_the_very_batches_that_were_to_come(ranks):
    for results in ranks:
        found, expected = ({key: two[i] for key, two in results["resumes"].items()} for i in (0, 1))
        assert all(len(rest) > 0 for rests in expected.values() for rest in [rests, *rests])
        assert_same(found, expected)


def test_under_lightning_a_loader_divides_each_epoch_and_validates_unaugmented(ranks):
    def images(stage, epoch):
        steps = [step for results in ranks for step in results["Loader"][stage]]
        return torch.cat([image for number, image, _ in steps if number == epoch]).unique(dim=0)

    fitted = [images("fit", epoch) for epoch in range(3)]
    assert [len(epoch) for epoch in fitted] == [12] * 3 and len(
        torch.cat(fitted).unique(dim=0)
    ) > 30
    assert len(images("validate", 1)) == 12
    assert_same(images("validate", 1), images("validate", 2))
