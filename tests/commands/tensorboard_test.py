"""What `train`, `eval` and SummaryWriter leave, through TensorBoard's own readers."""

import io
import json
import signal
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
import torch
from google.protobuf import text_format
from PIL import Image
from running import BUILD, Background, arrays, files_of, run, stoker, write_script
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.plugins.projector import ProjectorConfig

LENET = [
    "--model_name=lenet",
    "--image_size=8",
    "--batch_size=4",
    "--clone_on_cpu",
    "--train_dir=run",
]


def events(folder):
    everything = dict.fromkeys(["scalars", "histograms", "images", "audio", "tensors"], 0)
    return EventAccumulator(str(folder), size_guidance=everything).Reload()


def hyperparameters(log):
    content = log.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    values = parse_session_start_info_plugin_data(content).hparams
    return {name: getattr(value, value.WhichOneof("kind")) for name, value in values.items()}


def shown_text(log, tag):
    return markdown_to_safe_html(log.Tensors(tag)[-1].tensor_proto.string_val[0])


def test_training_logs_its_curves_settings_and_images(records):
    report = stoker(
        "train",
        records,
        *LENET,
        "--max_number_of_steps=6",
        "--validation_split=0.2",
        "--save_summaries_secs=1e-6",
        "--preprocessing_name=lenet",
    )
    log = events("run")
    for tag in (
        "train/accuracy",
        "train/learning_rate",
        "train/samples_per_second",
        "wait/input",
    ):
        assert [point.step for point in log.Scalars(tag)] == [1, 2, 3, 4, 5, 6]
    assert log.Scalars("train/loss")[-1].value == pytest.approx(report["loss"])
    assert log.Scalars("train/weight_decay")[-1].value == pytest.approx(report["weight_decay"])
    assert log.Scalars("validation/accuracy")[-1].value == pytest.approx(
        report["validation"]["accuracy"]
    )
    fills = [tag for tag in log.Tags()["scalars"] if tag.endswith("/queue_fill")]
    assert len(fills) == len(report["stages"]) - 1
    assert all(0 <= point.value <= 1 for tag in fills for point in log.Scalars(tag))

    expected = {
        "model_name": "lenet",
        "batch_size": 4,
        "clone_on_cpu": True,
        "learning_rate": 0.001,
    }
    assert expected.items() <= hyperparameters(log).items()
    assert "validation_split: 0.2" in shown_text(log, "configuration")

    # Four images in a square, with 7 rows for a label and gaps of 2. Each has one brightest row.
    grid = np.array(Image.open(io.BytesIO(log.Images("input/images")[0].encoded_image_string)))
    tiles = [grid[y : y + 8, x : x + 8, 0] for y in (2, 19) for x in (2, 12)]
    assert [(tile == 255).all(axis=1).sum() for tile in tiles] == [1, 1, 1, 1]


def test_histograms_are_of_the_weights_and_of_the_gradient_that_moved_them(records):
    train = ["train", records, *LENET, "--optimizer=sgd", "--learning_rate=0.5", "--num_clones=2"]
    before = arrays(stoker(*train, "--max_number_of_steps=1"))
    after = arrays(stoker(*train, "--max_number_of_steps=2"))
    log = events("run")
    for name, weights in after.items():
        for tag, values in ("weights", weights), ("gradients", (before[name] - weights) / 0.5):
            found = log.Histograms(f"{tag}/{name}")[-1].histogram_value
            assert (found.num, sum(found.bucket)) == (values.size, values.size)
            assert (found.min, found.max) == pytest.approx((values.min(), values.max()), abs=1e-6)
    found = log.Histograms("weights/conv1.weight")[-1].histogram_value
    counts, _ = np.histogram(after["conv1.weight"], [found.min, *found.bucket_limit])
    assert found.bucket == counts.tolist()


def test_the_graph_leads_from_the_reader_through_each_layer(records):
    write_script("model.pt", torch.nn.Linear(64, 9), torch.nn.ReLU(), torch.nn.Linear(9, 4))
    script = [
        "--model_file=model.pt",
        "--preprocessing_name=lenet",
        *LENET[1:-1],
        "--train_dir=script",
    ]
    for flags, layers in (LENET, ["conv1", "conv2", "fc3", "fc4"]), (script, ["1", "3"]):
        report = stoker("train", records, *flags, "--max_number_of_steps=1")
        nodes = {node.name: node for node in events(report["train_dir"]).Graph().node}

        def path_to(name, nodes=nodes):
            return [*max(map(path_to, nodes[name].input), key=len, default=[]), name]

        path = path_to(list(nodes)[-1])
        assert path[:2] == ["pipeline/1_read", "pipeline/1_read_queue"]
        assert [name[6:] for name in path if name[6:] in layers] == layers


def test_no_curve_doubles_back_after_a_kill(records):
    train = ["train", records, *LENET, "--save_summaries_secs=1e-6", "--save_interval_secs=0"]
    stoker(*train, "--max_number_of_steps=3")
    with Background(*train, "--max_number_of_steps=100000") as killed:
        killed.wait_for(" 40/100000 ")
        killed.process.send_signal(signal.SIGKILL)
    stoker(*train, "--max_number_of_steps=6")
    log = events("run")
    for tag in log.Tags()["scalars"]:
        assert [point.step for point in log.Scalars(tag)] == [1, 2, 3, 4, 5, 6], tag
    assert log.Histograms("weights/fc4.bias")[-1].step == 6


def test_evaluation_gives_the_projector_the_last_layers_input(records):
    weights = arrays(stoker("train", records, *LENET, "--max_number_of_steps=20"))
    scores = stoker("eval", records, "--checkpoint_path=run", "--clone_on_cpu")
    folder = Path("run/eval")
    assert events(folder).Scalars("eval/Accuracy")[0].value == pytest.approx(scores["accuracy"])
    (entry,) = text_format.Parse(
        (folder / "projector_config.pbtxt").read_text(), ProjectorConfig()
    ).embeddings
    logits = np.loadtxt(folder / entry.tensor_path) @ weights["fc4.weight"].T + weights["fc4.bias"]
    labels = np.loadtxt(folder / entry.metadata_path, skiprows=1, usecols=0, delimiter="\t")
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits), torch.tensor(labels).long())
    assert (len(labels), loss.item()) == (97, pytest.approx(scores["loss"], abs=1e-3))
    assert Image.open(folder / entry.sprite.image_path).size == (80, 80)


def test_the_writer_alone_logs_sound_and_text_that_stays_text():
    subprocess.run([BUILD / "examples/summaries", "tones"], check=True)
    log = events("tones")
    with wave.open(io.BytesIO(log.Audio("tone/sound")[1].encoded_audio_string)) as sound:
        assert (sound.getframerate(), sound.getnchannels()) == (8000, 1)
        samples = np.frombuffer(sound.readframes(9000), np.int16) / 32767
    np.testing.assert_allclose(
        samples, np.sin(2 * np.pi * 440 * np.arange(8000) / 8000) / 2, atol=1e-4
    )
    assert "Harmonic &lt;3&gt;" in shown_text(log, "tone/name")
    assert hyperparameters(log) == {"wave": "sine", "volume": 0.5}


def test_watching_changes_no_bit_and_the_timeline_has_each_clones_steps(records):
    train = ["train", records, *LENET, "--num_clones=2", "--max_number_of_steps=5"]
    watched = stoker(
        *train, "--trace=trace.json", "--trace_secs=1000", "--save_summaries_secs=1e-6"
    )
    assert files_of(watched) == files_of(
        stoker(*train, "--train_dir=blind", "--save_summaries_secs=0")
    )
    spans = [
        each
        for each in json.loads(Path("trace.json").read_text())["traceEvents"]
        if each["ph"] == "X"
    ]
    assert [span["args"]["step"] for span in spans if span["name"] == "step"] == [1, 2, 3, 4, 5]
    for name in "copy to device", "forward", "backward", "update":
        assert len({span["tid"] for span in spans if span["name"] == name}) == 2


def test_a_run_starts_with_three_lines_and_outlives_a_trace_that_fails(records):
    train = ["train", records, *LENET, "--max_number_of_steps=1"]
    lines = run(*train).stderr.splitlines()
    assert [line.split()[0] for line in lines] == ["Data:", "Devices:", "Training:", "step"]
    report = stoker(*train, "--max_number_of_steps=2", "--trace=data")
    assert (report["step"], report["trace"]) == (2, None)
    assert "there is no timeline" in report["notices"]
