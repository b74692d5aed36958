"""Weights and modules pass between Stoker and PyTorch, and pictures become a classifier."""

import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision
from PIL import Image
from running import run, stoker, write_script
from torch import nn
from torchvision import transforms

PRETRAINED = "timm/resnet18.a1_in1k"
ITS_INPUT = ["--interpolation=bicubic", "--crop_pct=0.95"]


def write_pictures(folder, count, seed=0):
    """Stripes across, stripes down and plain noise, in any colours."""
    random = np.random.default_rng(seed)
    for name, shape in ("across", (9, 1, 3)), ("down", (1, 9, 3)), ("noise", (80, 100, 3)):
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            picture = Image.fromarray(random.integers(0, 256, shape, np.uint8))
            picture.resize((100, 80), Image.Resampling.NEAREST).save(
                f"{folder}/{name}/{number}.jpg"
            )


def assert_same_logits(module, checkpoint, *flags):
    """On the very pixels that Stoker's pipeline makes."""
    stoker("dump", "--data=new", "--nois_training", "--output=pixels", *flags)
    predicted = stoker("predict", "new", f"--checkpoint_path={checkpoint}", "--logits")
    with torch.no_grad():
        expected = module.eval()(torch.from_numpy(np.load("pixels/image.npy")))
    logits = [one["logits"] for one in predicted["predictions"]]
    np.testing.assert_allclose(logits, expected, atol=1e-4)
    likeliest = [one["probability"] for one in predicted["predictions"]]
    np.testing.assert_allclose(likeliest, expected.softmax(1).amax(1), atol=1e-5)
    return predicted["predictions"]


@pytest.fixture
def weights():
    """The file of a real model, in Hugging Face's cache with its config.json."""
    try:
        huggingface_hub.hf_hub_download(PRETRAINED, "config.json")
        return huggingface_hub.hf_hub_download(PRETRAINED, "model.safetensors")
    except (OSError, huggingface_hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"{PRETRAINED} cannot be fetched: {error}")


def test_pretrained_weights_score_as_with_timms_transform(weights):
    write_pictures("photos", 2)
    for number in range(997):
        Path(f"photos/unseen{number}").mkdir()
    as_timm = transforms.Compose(
        [
            transforms.Resize(int(224 / 0.95), transforms.InterpolationMode.BICUBIC),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    photos = torchvision.datasets.ImageFolder("photos", as_timm, allow_empty=True)
    images, labels = torch.utils.data.default_collate(list(photos))
    module = torchvision.models.resnet18().eval()
    module.load_state_dict(safetensors.torch.load_file(weights))
    with torch.no_grad():
        loss = nn.functional.cross_entropy(module(images), labels).item()
    scored = stoker("eval", "--data=photos", f"--checkpoint_path={PRETRAINED}")
    assert scored["loss"] == pytest.approx(loss, abs=0.002)


def test_pretrained_weights_give_pytorchs_logits_and_fine_tune_on_a_folder(weights):
    write_pictures("photos", 10)
    write_pictures("new", 2, seed=1)
    module = torchvision.models.resnet18()
    module.load_state_dict(safetensors.torch.load_file(weights))
    assert_same_logits(module, PRETRAINED, *ITS_INPUT)

    flags = "--validation_split=0.2 --image_size=64 --batch_size=12 --max_number_of_steps=20"
    flags += " --learning_rate=0.001 --threads_per_clone=1"
    tuned = stoker("train", "--data=photos", f"--checkpoint_path={weights}", *flags.split())
    assert "is for 1000 classes" in tuned["notices"]
    assert "24 records" in tuned["notices"]
    assert tuned["best"]["accuracy"] == 1
    module = torchvision.models.resnet18(num_classes=3)
    module.load_state_dict(
        safetensors.torch.load_file("runs/resnet18-1/best/checkpoint-20.safetensors")
    )
    named = assert_same_logits(module, "runs/resnet18-1", "--image_size=64", *ITS_INPUT)
    assert [one["class"] for one in named] == [Path(one["file"]).parent.name for one in named]


def test_half_precision_weights_are_recognised_and_named_by_labels_beside_them():
    write_pictures("new", 1)
    module = torchvision.models.mobilenet_v2(num_classes=2).half()
    safetensors.torch.save_file(module.state_dict(), "model.safetensors")
    Path("labels.txt").write_text("no\nyes\n")
    assert {one["class"] for one in assert_same_logits(module.float(), ".")} <= {"no", "yes"}


def test_a_torchscript_module_takes_pytorchs_steps(records):
    module = write_script(
        "net.pt", nn.Linear(64, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Linear(16, 4)
    )
    data = [records, "--num_epochs=1", "--image_size=8"]
    flags = "--batch_size=10 --gradient_accumulation_steps=2 --optimizer=adamw"
    flags += " --clip_gradient_norm=0.5 --opt_epsilon=0.001"
    trained = stoker(
        "train", *data, "--model_file=net.pt", "--max_number_of_steps=4", *flags.split()
    )
    stoker("dump", *data, "--output=rows")
    images, labels = (torch.from_numpy(np.load(f"rows/{name}.npy")) for name in ("image", "label"))

    groups = [
        {"params": [p for p in module.parameters() if p.dim() == axes], "weight_decay": decay}
        for axes, decay in ((2, 0.01), (1, 0))
    ]
    optimizer = torch.optim.AdamW(groups, 0.001, eps=0.001)
    for step in torch.arange(80).view(4, 2, 10):
        optimizer.zero_grad()
        for rows in step:
            (nn.functional.cross_entropy(module(images[rows]), labels[rows]) / 2).backward()
        nn.utils.clip_grad_norm_(module.parameters(), 0.5)
        optimizer.step()
    ours = safetensors.torch.load_file(trained["checkpoint"].replace(".json", ".safetensors"))
    torch.testing.assert_close(ours, dict(module.state_dict()), atol=1e-6, rtol=0)


def test_a_module_that_does_not_fit_is_told_why(records):
    write_script("narrow.pt", nn.Linear(64, 3))
    torch.save({}, "pickle.pt")
    for file, message in (
        ("narrow.pt", "logits of the shape [32, 4]"),
        ("pickle.pt", "torch.jit.script"),
    ):
        refused = run("train", records, f"--model_file={file}")
        assert (refused.returncode, message in refused.stderr) == (2, True), refused.stderr


def test_predict_names_a_bad_picture_and_goes_on():
    write_pictures("new", 1)
    stoker("train", "--data=new", "--image_size=8", "--max_number_of_steps=1")
    Path("new/loose.jpg").write_text("no picture")
    done = run("predict", "--checkpoint_path=runs/lenet-1", "new", "--top_k=9", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, len(report["problems"]), "loose.jpg" in done.stderr) == (1, 1, True)
    assert [len(one["top"]) for one in report["predictions"]] == [3, 3, 3]
