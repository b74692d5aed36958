"""Stores tokens, so that text is tokenized once."""

import os
from collections.abc import Iterable
from typing import Any

from stoker import _core
from stoker._arguments import Path
from stoker._errors import ConfigError
from stoker._flow import Flow
from stoker._tokenizer import as_ids


def write_tokens(documents: Iterable[Any], prefix: Path) -> int:
    """Writes Megatron's `prefix.bin` and `prefix.idx`, and returns the number of tokens.

        stoker.write_tokens(stoker.read("corpus/").tokenize(tokenizer), "corpus-gpt2")

    `documents` is what `Dataset.tokenize` gives, or any flow or iterable of lists of ids. The files
    appear only once they are whole.
    """
    if isinstance(documents, Flow) and documents._plan.is_endless:
        raise ConfigError("this flow never ends, so it cannot be written")
    writer = _core.MegatronWriter(os.fsdecode(prefix))
    for document in documents:
        writer.add(document if isinstance(document, _core.Record) else as_ids(document))
    return writer.commit()
