"""Runs a library that releases the GIL on every core, for the limits."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from workloads import SEQUENCE_LENGTH

T = TypeVar("T")


def rows(work: Callable[[T], int], pieces: Sequence[T], threads: int) -> Iterator[int]:
    """`work` returns a count of tokens. Yields how many rows they would fill, without end."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[int]] = deque()
    left = 0
    for piece in itertools.cycle(pieces):
        pending.append(pool.submit(work, piece))
        if len(pending) > 2 * threads:
            count, left = divmod(left + pending.popleft().result(), SEQUENCE_LENGTH)
            yield count
