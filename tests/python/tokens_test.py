"""Text through the tokenizers that people have, and the example that trains on it."""

import gc
import json
import os
import pickle
import re
import signal
import subprocess
import sys
from itertools import chain

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiktoken
import tokenizers
import torch
import transformers

import stoker
import stoker.torch
from support import ROOT, eventually, stage_threads

TEXTS = [f"the {n} cats of the café sat on {'the mat ' * (n % 9)}" for n in range(300)]


def as_bytes(texts):
    return [text.encode() for text in texts]


def tokens_of(batches):
    return [int(t) for batch in batches for t in batch["input_ids"][batch["segment_ids"] > 0]]


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    for shard in range(3):
        pq.write_table(
            pa.table({"text": TEXTS[100 * shard :][:100]}), tmp_path / "corpus" / f"{shard}.parquet"
        )
    return tmp_path / "corpus"


@pytest.fixture(scope="module")
def trained():
    """It begins each text with <s>, and is set to truncate and to pad."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=99, special_tokens=["<pad>", "<s>", "</s>"], show_progress=False
    )
    tokenizer.train_from_iterator(TEXTS, trainer)
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 1)]
    )
    expected = [tokenizer.encode(text).ids for text in TEXTS]
    tokenizer.enable_truncation(5)
    tokenizer.enable_padding(length=99)
    return tokenizer, expected


def in_order(data, **options):
    return stoker.Loader(data, 4, sequence_length=32, is_training=False, interleave=1, **options)


def test_hugging_faces_tokenizers_lose_nothing_and_add_their_special_tokens(corpus, trained):
    tokenizer, expected = trained
    ended = [token for ids in expected for token in (*ids, 2)]
    assert tokens_of(in_order(corpus, tokenizer=tokenizer)) == ended
    assert tokenizer.truncation["max_length"] == 5
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>")
    assert tokens_of(in_order(corpus, tokenizer=wrapped)) == ended
    assert tokens_of(in_order(corpus, tokenizer=wrapped, eos_token="none")) == list(
        chain(*expected)
    )


def test_tiktoken_keeps_a_special_tokens_name_as_text(tmp_path):
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding(
        "bytes", pat_str=".", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 256}
    )
    (tmp_path / "a.txt").write_text("a<|endoftext|>\nb\n")
    assert tokens_of(in_order(tmp_path, tokenizer=encoding)) == [
        *b"a<|endoftext|>",
        256,
        *b"b",
        256,
    ]


def test_function_is_called_on_many_texts_and_may_return_arrays(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "ab"}\n' * 5000)
    sizes = []

    def tokenizer(texts):
        sizes.append(len(texts))
        return {"input_ids": np.array([list(text.encode()) for text in texts], np.int32)}

    assert tokens_of(in_order(tmp_path, tokenizer=tokenizer)) == [97, 98] * 5000
    assert sum(sizes[1:]) == 5000 and max(sizes) > 1


def test_tokenizers_exception_arrives_whole_with_its_record(corpus):
    def tokenizer(texts):
        if TEXTS[150] in texts:
            raise KeyError("no such word")
        return as_bytes(texts)

    with pytest.raises(KeyError, match="no such word") as caught:
        list(in_order(corpus, tokenizer=tokenizer))
    assert "1.parquet: record 50" in caught.value.__notes__[0]
    with pytest.raises(AttributeError) as caught:
        list(in_order(corpus, tokenizer=lambda text: text.encode()))
    assert "a list of texts" in caught.value.__notes__[0]


def test_padding_of_a_functions_result_is_dropped(tmp_path):
    (tmp_path / "a.txt").write_text("a\n")
    padded = {"input_ids": [[5, 6, 9]], "attention_mask": [[1, 1, 0]]}
    assert tokens_of(in_order(tmp_path, tokenizer=lambda _: padded)) == [5, 6]


@pytest.mark.parametrize(
    "other", [{"eos_token": 3}, {"tokenizer": lambda texts: as_bytes(map(str.upper, texts))}]
)
def test_state_of_another_tokenizer_is_refused(corpus, other):
    options = {"tokenizer": as_bytes, "eos_token": 1}
    batches = iter(first := in_order(corpus, **options))
    next(batches), next(batches)
    second = in_order(corpus, **options | other)
    with pytest.raises(stoker.StateMismatch, match=next(iter(other))):
        second.load_state_dict(first.state_dict())
        list(second)


def test_documents_of_a_token_file_need_no_sequence_length(tmp_path):
    stoker.write_tokens([[5, 6], [7]], tmp_path / "a")
    (batch,) = stoker.Loader(tmp_path / "a", is_training=False)
    assert batch["input_ids"].tolist() == [[5, 6], [7, 0]]


def test_data_loader_batches_packed_rows(corpus):
    rows = stoker.read(corpus, interleave=1).pack(32, tokenizer=as_bytes)
    batches = list(stoker.torch.DataLoader(rows, 4))
    assert batches[0]["labels"].shape == (4, 32)
    assert bytes(tokens_of(batches)) == "".join(TEXTS).encode()


def test_threads_end_with_the_loop(corpus):
    next(iter(stoker.Loader(corpus, tokenizer=as_bytes, sequence_length=8)))
    gc.collect()
    eventually(lambda: not stage_threads())


@pytest.mark.parametrize("packing", ["concat", "first_fit"])
def test_state_has_no_tokens_and_serves_any_number_of_ranks(corpus, packing):
    options = {"tokenizer": as_bytes, "sequence_length": 64, "packing": packing}
    loader = stoker.torch.Loader(corpus, 6, **options)
    batches = iter(loader)
    for _ in range(11):
        next(batches)
    state = json.loads(json.dumps(loader.state_dict()))
    ranks = [
        stoker.torch.Loader(corpus, 2, worker_replicas=3, task=task, **options) for task in range(3)
    ]
    for rank in ranks:
        rank.load_state_dict(state)
    ranks[1] = pickle.loads(pickle.dumps(ranks[1]))
    joined = torch.cat([batch["input_ids"] for step in zip(*ranks, strict=True) for batch in step])
    assert torch.equal(joined, torch.cat([batch["input_ids"] for batch in batches]))


def test_with_files_of_its_own_a_worker_tokenizes_only_those(corpus):
    seen = set()

    def tokenizer(texts):
        seen.update(texts)
        return as_bytes(texts)

    list(in_order(corpus, tokenizer=tokenizer, shard="files", worker_replicas=3, task=1))
    assert seen & set(TEXTS) in [set(TEXTS[start : start + 100]) for start in (0, 100, 200)]


@pytest.mark.parametrize("weigh_by", ["tokens", "documents"])
def test_loops_of_a_mixture_go_on_and_the_statistics_give_the_shares(corpus, tmp_path, weigh_by):
    stoker.write_tokens([[300] * 9] * 100, tmp_path / "other")
    paths = [corpus, tmp_path / "other"]
    options = {"tokenizer": as_bytes, "sequence_length": 16, "weigh_by": weigh_by}
    loader = stoker.torch.Loader(paths, 5, data_weights=[3, 1], **options)
    first, second = tokens_of(loader), tokens_of(loader)
    assert first != second
    counts = loader.statistics()["tokens"]
    assert counts["tokens"] == len(second)
    assert counts["source_shares"][1] == pytest.approx(second.count(300) / len(second))
    assert (abs(counts["source_shares"][1] - 0.25) < 0.05) == (weigh_by == "tokens")


def test_written_tokens_give_the_same_rows_and_a_length(corpus, tmp_path):
    documents = stoker.read(corpus, interleave=1).tokenize(as_bytes, eos_token=256)
    count = stoker.write_tokens(documents, tmp_path / "once")
    expected = tokens_of(in_order(corpus, tokenizer=as_bytes, eos_token=256))
    stored = in_order(tmp_path / "once")
    assert count == len(expected) and tokens_of(stored) == expected
    assert len(stored) == len(list(stored))
    with pytest.raises(TypeError, match="only an index tells"):
        len(in_order(corpus, tokenizer=as_bytes))


def test_failed_writing_leaves_the_earlier_files(tmp_path):
    stoker.write_tokens([[1, 2]], tmp_path / "a")
    with pytest.raises(stoker.DataError, match="the token -3"):
        stoker.write_tokens([[5], [-3]], tmp_path / "a")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.bin", "a.idx"]
    assert tokens_of(in_order(tmp_path)) == [1, 2]


def test_flows_filter_by_a_column_and_mix_rows(corpus):
    short = stoker.read(corpus).filter(lambda row: "mat" not in row.features()["text"][0])
    parts = [short.pack(8, tokenizer=as_bytes), stoker.read(corpus).tokenize(as_bytes).pack(8)]
    found = tokens_of(stoker.mix_by_weight([(part, 1) for part in parts]).batch(3))
    assert sorted(found) == sorted("".join(TEXTS + TEXTS[::9]).encode())


def test_transformers_model_takes_a_batch_and_keeps_documents_apart(corpus):
    config = transformers.LlamaConfig(
        vocab_size=256,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        use_cache=False,
    )
    model = transformers.LlamaForCausalLM(config)
    batch = next(iter(stoker.torch.Loader(corpus, 1, tokenizer=as_bytes, sequence_length=200)))
    second = batch["segment_ids"] == 2
    together = model(**batch)
    alone = model(input_ids=batch["input_ids"][second][None])
    assert together.loss.isfinite()
    torch.testing.assert_close(together.logits[second], alone.logits[0])


def train(corpus, folder, ranks, kill_at=None):
    """The check value and the loss of each step."""
    folder.mkdir(exist_ok=True)
    command = [
        *(sys.executable, "-m", "torch.distributed.run", f"--nproc_per_node={ranks}"),
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"),
        f"--rdzv-endpoint={folder}/agent-{ranks}",
        *(ROOT / "examples" / "gpt.py", corpus, f"--checkpoint={folder}/gpt.pt"),
        f"--steps={10**6 if kill_at else 60}",
        f"--init_method=file://{folder}/ranks-{ranks}",
    ]
    env = {
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    steps = {}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | env
    ) as agent:
        for line in agent.stdout:
            if not line.startswith("step"):
                continue
            step, check, loss = re.findall(r"[\d.]+", line)
            steps[int(step)] = int(check), float(loss)
            if int(step) == kill_at:
                for process in [psutil.Process(agent.pid), *psutil.Process(agent.pid).children()]:
                    process.send_signal(signal.SIGKILL)
    assert agent.returncode == (-signal.SIGKILL if kill_at else 0)
    return steps


def test_example_is_killed_and_goes_on_with_the_same_batches_on_other_ranks(corpus, tmp_path):
    steps = train(corpus, tmp_path / "run", 2, kill_at=13)
    resumed = train(corpus, tmp_path / "run", 1)
    options = {"tokenizer": as_bytes, "eos_token": 256, "sequence_length": 64}
    unbroken = zip(range(1, 61), stoker.Loader(corpus, 12, **options), strict=False)
    expected = {step: int(batch["input_ids"].sum(1) @ np.arange(1, 13)) for step, batch in unbroken}
    assert min(resumed) > 10
    assert {step: check for step, (check, _) in (steps | resumed).items()} == expected
    assert resumed[60][1] < steps[1][1] / 2
