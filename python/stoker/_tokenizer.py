"""Gives the tokenizers that people have one form, and serves a pipeline's calls of it."""

import contextlib
import copy
import functools
import sys
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stoker import _core
from stoker._errors import ConfigError, add_note
from stoker._stages import serve

Encode = Callable[[list[str]], list[Any]]
# Saved states depend on it.
_PROBE = "The 12,345 QUICK brown foxes weren't  jumping;\n\tdef naïve(x): return 数据"


@dataclass(frozen=True, eq=False)
class Encoder:
    """`encode` adds no special tokens, and neither truncates nor pads."""

    encode: Encode
    concurrency: int = 1
    before: list[int] = field(default_factory=list)
    after: list[int] = field(default_factory=list)
    eos_token: int | None = None
    vocabulary_size: int = 0

    @functools.cached_property
    def fingerprint(self) -> int:
        """Of what it makes of one text, and of its size where that is known."""
        probe: list[int] = []
        with contextlib.suppress(Exception):  # A function may know only its own corpus's words.
            probe = [int(token) for token in self.encode([_PROBE])[0]]
        return zlib.crc32(repr((probe, self.before, self.after, self.vocabulary_size)).encode())

    def native(self) -> _core.Tokenizer:
        """`concurrency` threads must `serve` its channel, which closes with its last user."""
        return _core.Tokenizer(
            self.before, self.after, self.eos_token, self.concurrency, self.fingerprint
        )

    def work(self, job: _core.Job) -> None:
        try:
            job.answer_tokens(self.encode(job.texts()))
        except BaseException as error:  # Each reaches the consumer, SystemExit too.
            job.fail(0, error)


@contextlib.contextmanager
def served(encoder: Encoder | None) -> Iterator[_core.Tokenizer | None]:
    """For a native call that may tokenize before any pipeline has started."""
    if encoder is None:
        yield None
        return
    native = encoder.native()
    channel = native.channel()
    thread = threading.Thread(target=serve, args=(channel, weakref.ref(encoder)), daemon=True)
    thread.start()
    try:
        yield native
    finally:
        channel.close()


def _with_special_tokens(encoder: Encoder, with_them: Callable[[str], Sequence[int]]) -> Encoder:
    """Learns from one text what the tokenizer would put around a document."""
    text = "a probe"
    whole, plain = list(with_them(text)), [int(token) for token in encoder.encode([text])[0]]
    for start in range(len(whole) - len(plain) + 1):
        if whole[start : start + len(plain)] == plain:
            return replace(encoder, before=whole[:start], after=whole[start + len(plain) :])
    return encoder


def _of_tokenizers(tokenizer: Any) -> Encoder:
    """It has threads of its own, unless the user has turned them off. One call more keeps the cores
    busy while another's ids are taken.
    """
    if hasattr(tokenizer, "encode_batch_fast"):  # Before version 1.0, which has them as arrays.
        plain = copy.deepcopy(tokenizer)
        plain.encode_special_tokens = tokenizer.encode_special_tokens
        plain.no_truncation()
        plain.no_padding()
        batch = functools.partial(plain.encode_batch_fast, add_special_tokens=False)
        encoder = Encoder(lambda texts: [one.ids for one in batch(texts)], 2)
        encoder = replace(encoder, vocabulary_size=plain.get_vocab_size())
        return _with_special_tokens(encoder, lambda text: plain.encode(text).ids)
    compiled = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    whole = functools.partial(compiled.encode_batch, padding=None, truncation=None)

    def encode(texts: list[str]) -> list[Any]:
        return [np.from_dlpack(one.ids_dlpack) for one in whole(texts, add_special_tokens=False)]

    is_serial = sys.modules["tokenizers"].get_max_threads() == 1
    encoder = Encoder(encode, _core.usable_cores() + 1 if is_serial else 2)
    encoder = replace(encoder, vocabulary_size=compiled.get_vocab_size())
    return _with_special_tokens(encoder, lambda text: whole([text])[0].ids)


def _with_usual_end(encoder: Encoder) -> Encoder:
    """A tokenizer of tokenizers does not say which token ends a document, but its name does."""
    names = ["<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"]
    *known, unknown = (list(map(int, ids)) for ids in encoder.encode([*names, "<|stoker|>"]))
    ends = [ids[0] for ids in known if len(ids) == 1 and ids != unknown]
    return replace(encoder, eos_token=ends[0]) if len(ends) == 1 and not encoder.after else encoder


def _of_transformers(tokenizer: Any) -> Encoder:
    if (backend := getattr(tokenizer, "backend_tokenizer", None)) is not None:
        encoder = _of_tokenizers(backend)
    else:
        batch = functools.partial(tokenizer, add_special_tokens=False, verbose=False)
        encoder = Encoder(lambda texts: batch(texts)["input_ids"])
    encoder = _with_special_tokens(encoder, tokenizer.encode)
    return replace(encoder, eos_token=tokenizer.eos_token_id)


def _of_tiktoken(encoding: Any) -> Encoder:
    """A special token's name in a text stays text."""
    one = functools.partial(encoding.encode_to_numpy, disallowed_special=())
    has_end = "<|endoftext|>" in encoding.special_tokens_set
    return Encoder(
        lambda texts: [one(text).astype(np.int64) for text in texts],
        _core.usable_cores(),
        eos_token=encoding.eot_token if has_end else None,
        vocabulary_size=encoding.n_vocab,
    )


def as_ids(tokens: Any) -> Any:
    """A list, or an array of int64."""
    if isinstance(tokens, list):
        return tokens
    if hasattr(tokens, "ids"):
        return tokens.ids
    array = np.frombuffer(tokens, np.uint8) if isinstance(tokens, bytes) else np.asarray(tokens)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise ConfigError(
            f"a document's tokens must be a list of whole numbers, not {tokens!r:.60}"
        )
    return np.ascontiguousarray(array, np.int64)


def _of_function(function: Callable[[list[str]], Any]) -> Encoder:
    def encode(texts: list[str]) -> list[Any]:
        try:
            lists = function(texts)
            if not isinstance(lists, Mapping):
                return [as_ids(tokens) for tokens in lists]
            if "attention_mask" not in lists:
                return [as_ids(tokens) for tokens in lists["input_ids"]]
            pairs = zip(lists["input_ids"], lists["attention_mask"], strict=True)
            return [as_ids(np.asarray(ids)[np.asarray(is_real, bool)]) for ids, is_real in pairs]
        except (TypeError, AttributeError, ConfigError) as error:
            add_note(
                error, "A tokenizer is given a list of texts, and returns a list of ids for each."
            )
            raise

    return Encoder(encode)


def encoder_of(tokenizer: Any) -> Encoder | None:
    """It knows the libraries by their classes' modules, and so imports none of them."""
    if tokenizer is None:
        return None
    libraries = {kind.__module__.partition(".")[0] for kind in type(tokenizer).__mro__}
    if "transformers" in libraries:
        return _of_transformers(tokenizer)
    if "tokenizers" in libraries:
        return _with_usual_end(_of_tokenizers(getattr(tokenizer, "_tokenizer", tokenizer)))
    if "tiktoken" in libraries:
        return _of_tiktoken(tokenizer)
    if callable(tokenizer):
        return _of_function(tokenizer)
    raise ConfigError(
        f"the tokenizer is {tokenizer!r:.60}, but must be one of transformers, tokenizers or "
        "tiktoken, as AutoTokenizer.from_pretrained gives, or a function of a list of texts"
    )
