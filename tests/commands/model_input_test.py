"""A model gets the pixels and the labels that it was trained on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from running import run, stoker, write_script

CONFIG = {
    "input_size": [3, 16, 16],
    "interpolation": "bicubic",
    "crop_pct": 0.7,
    "mean": [0.1, 0.5, 0.9],
    "std": [0.2, 0.3, 0.4],
}
SNAPSHOT = Path("hub/models--owner--tiny.v1/snapshots/abc")
HUB_MODEL = ["--checkpoint_path=owner/tiny.v1", "--model_file=net.pt"]


def write_pictures(root, names, shapes=((40, 30), (24, 50))):
    random = np.random.default_rng(0)
    for name in names:
        Path(root, name).mkdir(parents=True)
        for i, shape in enumerate(shapes):
            pixels = random.integers(0, 256, (*shape, 3), np.uint8)
            Image.fromarray(pixels).save(f"{root}/{name}/{i}.png")


def as_timm_gives(path):
    image = Image.open(path)
    scale = int(16 / 0.7) / min(image.size)
    image = image.resize([int(side * scale + 1e-9) for side in image.size], Image.BICUBIC)
    left, top = (round((side - 16) / 2) for side in image.size)
    pixels = np.asarray(image.crop((left, top, left + 16, top + 16))) / 255
    return torch.tensor((pixels - CONFIG["mean"]) / CONFIG["std"]).permute(2, 0, 1).float()


def logits_of(*flags):
    report = stoker("predict", "--logits", *flags)
    return np.array([picture["logits"] for picture in report["predictions"]])


@pytest.fixture
def model(monkeypatch, tmp_path):
    """Weights for three classes, in a cache whose variable needs expanding."""
    module = write_script("net.pt", torch.nn.Linear(3 * 16 * 16, 3))
    SNAPSHOT.mkdir(parents=True)
    safetensors.torch.save_file(module.state_dict(), SNAPSHOT / "model.safetensors")
    (SNAPSHOT.parents[1] / "refs").mkdir()
    (SNAPSHOT.parents[1] / "refs/main").write_text("abc")
    config = {"pretrained_cfg": CONFIG, "label_names": ["fox", "cat", "dog"]}
    (SNAPSHOT / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", "~/hub")
    return module


def test_eval_takes_the_input_and_the_class_names_from_config_json(model):
    write_pictures("data", ["dog", "fox"])
    images = torch.stack([as_timm_gives(path) for path in sorted(Path("data").glob("*/*"))])
    loss = torch.nn.functional.cross_entropy(model(images), torch.tensor([2, 2, 0, 0]))
    assert stoker("eval", "--data=data", *HUB_MODEL)["loss"] == pytest.approx(loss.item(), abs=2e-3)


def test_a_run_hands_the_input_of_its_first_weights_on_to_predict(model):
    write_pictures("data", ["a", "b", "c"])
    still = ["--optimizer=sgd", "--learning_rate=1e-12", "--batch_size=2", "--train_dir=run"]
    stoker("train", "--data=data", *HUB_MODEL, *still, "--max_number_of_steps=1")
    stoker("train", "--data=data", "--model_file=net.pt", *still, "--max_number_of_steps=2")
    expected = model(as_timm_gives("data/a/0.png")[None]).detach().numpy()
    assert logits_of("--checkpoint_path=run", "data/a/0.png") == pytest.approx(expected, abs=0.01)


@pytest.mark.usefixtures("model")
def test_a_folder_with_the_owners_name_does_not_hide_a_hub_model():
    write_pictures("owner", ["dog", "fox"])
    assert stoker("eval", "--data=owner", *HUB_MODEL)["examples"] == 4


@pytest.mark.usefixtures("model")
def test_a_hub_model_without_its_config_is_refused_with_the_command(monkeypatch):
    write_pictures("data", ["a", "b", "c"])
    (SNAPSHOT / "config.json").unlink()
    monkeypatch.delenv("HF_HUB_CACHE")
    monkeypatch.setenv("HUGGINGFACE_HUB_CACHE", "${HOME}/hub")
    for command in (["train", "--data=data"], ["eval", "--data=data"], ["predict", "data"]):
        done = run(*command, *HUB_MODEL)
        assert done.returncode == 2
        assert "has no config.json here" in done.stderr
        assert "`hf download owner/tiny.v1 config.json model.safetensors`" in done.stderr


def test_weights_without_names_match_only_as_many_folders():
    classes = {
        "conv1": (32, 3, 5, 5),
        "conv2": (64, 32, 5, 5),
        "fc3": (1024, 3136),
        "fc4": (3, 1024),
    }
    weights = {f"{name}.weight": torch.zeros(shape) for name, shape in classes.items()}
    weights |= {f"{name}.bias": torch.zeros(shape[0]) for name, shape in classes.items()}
    weights["fc4.bias"][2] = 1
    safetensors.torch.save_file(weights, "weights.safetensors")
    write_pictures("data", ["dog", "fox"])
    scoring = ["eval", "--data=data", "--checkpoint_path=weights.safetensors"]
    done = run(*scoring)
    assert done.returncode == 2
    assert "has 3 classes and no names" in done.stderr
    assert "labels.txt" in done.stderr

    Path("data/cat").mkdir()
    assert stoker(*scoring)["accuracy"] == 0.5
    shutil.rmtree("data/cat")
    Path("labels.txt").write_text("dog\nfox\ncat\n")
    assert stoker(*scoring)["accuracy"] == 0


def test_a_larger_picture_gets_the_answer_of_the_small_one():
    write_script("net.pt", torch.nn.Linear(3 * 8 * 8, 2))
    for name, row in (("bottom", 6), ("top", 0)):
        Path(f"data/{name}").mkdir(parents=True)
        pixels = np.zeros((8, 8, 3), np.uint8)
        pixels[row : row + 2] = 255
        Image.fromarray(pixels).save(f"data/{name}/0.png")
        Image.fromarray(pixels.repeat(10, 0).repeat(15, 1)).save(f"{name}.png")
    flags = ["--model_file=net.pt", "--batch_size=2", "--learning_rate=0.01", "--train_dir=run"]
    report = stoker("train", "--data=data", *flags, "--max_number_of_steps=20", "--noflip")
    assert "no augmentation" in report["notices"].splitlines()[0]
    small = logits_of("--checkpoint_path=run", "data")
    large = logits_of("--checkpoint_path=run", "bottom.png", "top.png")
    assert large.argmax(1).tolist() == [0, 1]
    assert large == pytest.approx(small, rel=0.2)
