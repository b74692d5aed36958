"""Worker processes: what one does, and how the loop's process talks to it."""

import collections
import contextlib
import math
import multiprocessing
import os
import pickle
import select
import signal
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch._utils import ExceptionWrapper
from torch.utils.data._utils import worker as torch_worker

from stoker import _core
from stoker._errors import Error
from stoker.torch._samples import COLLATING
from stoker.torch._seeding import seed_worker
from stoker.torch._slots import Slot

_MESSAGE_ROOM = 1 << 16
_GRACE_SECONDS = 2

Job = Callable[..., Any]
"""Takes a task, the place for its progress, and a way to allocate the result."""


@dataclass(frozen=True)
class Hiring:
    """What all the workers of one loader start from."""

    make_job: Callable[[], Job]
    count: int
    seed: int
    dataset: Any = None
    init: Callable[[int], object] | None = None
    context: Any = None
    ahead: int = 2
    """How many batches each may make before they are due."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"context": None}


def _prepare_process(hiring: Hiring, number: int) -> Job:
    seed = hiring.seed + number
    torch.set_num_threads(1)
    seed_worker(seed)
    info: Any = torch_worker.WorkerInfo
    torch_worker._worker_info = info(
        id=number, num_workers=hiring.count, seed=seed, dataset=hiring.dataset
    )
    if hiring.init is not None:
        hiring.init(number)
    return hiring.make_job()


def _serve(channel: socket.socket, hiring: Hiring, number: int) -> None:
    """A worker's life. It answers tasks in their order, until the channel is shut."""
    if (parent := multiprocessing.parent_process()) is not None:
        _core.exit_with_parent(parent.sentinel)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the loop, which may go on.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    where = f"in DataLoader worker process {number}"
    job: Job | None = None
    slots: dict[int, Slot] = {}
    try:
        job = _prepare_process(hiring, number)
    except Exception:
        failure: Any = ExceptionWrapper(where=where)
    with contextlib.suppress(ConnectionError):
        while (received := socket.recv_fds(channel, _MESSAGE_ROOM, 1))[0]:
            place, parcel = pickle.loads(received[0])
            if received[1]:
                slots[place] = Slot(received[1][0])
            slot = slots[place]
            slot.clear()
            try:
                if job is None:
                    answer = "error", slot.pack(failure)
                else:
                    result = job(slot.unpack(parcel), slot.progress, slot.allocate)
                    answer = "result", slot.pack(result)
                    del result
            except StopIteration:
                answer = "end", slot.pack(None)
            except Exception:
                answer = "error", slot.pack(ExceptionWrapper(where=where))
            channel.send(pickle.dumps(answer))


@dataclass(eq=False)
class Ticket:
    """A task that a worker has been given, and then what came of it."""

    place: int
    outcome: Literal["result", "error", "end", "death"] | None = None
    value: Any = None
    row: int = COLLATING

    def result(self, describe: Callable[[int], str]) -> Any:
        """Raises what the job did. `describe` names the record in a row of the task."""
        value, self.value = self.value, None
        if self.outcome == "end":
            raise StopIteration
        if self.outcome == "error":
            value.where += f", at {describe(self.row)}"
            try:
                value.reraise()
            except Exception as error:  # That frame holds the error, and so would hold the loop.
                raise error.with_traceback(None) from None
        if self.outcome == "death":
            raise Error(f"{value}, while it was making {describe(self.row)}")
        return value


def _dismiss(owner: int, process: Any, channel: socket.socket) -> None:
    """The next epoch does not wait for a process to be taken down."""
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError):
        channel.shutdown(socket.SHUT_RDWR)  # Later workers have inherited this end.
    channel.close()

    def reap() -> None:
        process.join(_GRACE_SECONDS)
        process.kill()
        process.join()

    try:
        threading.Thread(target=reap, name="stoker-reaper", daemon=True).start()
    except RuntimeError:  # The interpreter is exiting.
        process.kill()


class Worker:
    """The loop's end of one process. One thread at a time may use it.

    It never waits to send, so the two cannot both be waiting for the other to read.
    """

    def __init__(self, hiring: Hiring, number: int) -> None:
        self.number = number
        self.tickets: collections.deque[Ticket] = collections.deque()
        self._unsent: collections.deque[tuple[bytes, list[int]]] = collections.deque()
        self._slots: list[Slot] = []
        self._most_lent = hiring.ahead + 2
        self._death = ""
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            theirs.setblocking(True)
            context = hiring.context or torch.multiprocessing
            self.process = context.Process(
                target=_serve, args=(theirs, hiring, number), daemon=True
            )
            self.process.start()
        self.channel.setblocking(False)
        self._dismiss = weakref.finalize(self, _dismiss, os.getpid(), self.process, self.channel)

    @property
    def is_usable(self) -> bool:
        return self._dismiss.alive and not self._death

    def dismiss(self) -> None:
        self._dismiss()
        self._slots.clear()

    def _free_place(self) -> tuple[int, bool]:
        """Returns a slot's number, and whether the slot is new."""
        busy = {ticket.place for ticket in self.tickets}
        idle = [place for place in range(len(self._slots)) if place not in busy]
        for place in idle:
            if not self._slots[place].is_lent:
                return place, False
        if len(idle) > self._most_lent:  # The loop keeps its batches, and with them their slots.
            self._slots[idle[0]] = Slot()
            return idle[0], True
        self._slots.append(Slot())
        return len(self._slots) - 1, True

    def submit(self, task: object) -> Ticket:
        if self._death:
            return Ticket(0, "death", self._death)
        with self._in_step():
            place, is_new = self._free_place()
            slot = self._slots[place]
            slot.clear()
            slot.progress[0] = COLLATING
            self._unsent.append(
                (pickle.dumps((place, slot.pack(task))), [slot.descriptor] * is_new)
            )
            self.tickets.append(ticket := Ticket(place))
            self._send()
        return ticket

    @contextlib.contextmanager
    def _in_step(self) -> Iterator[None]:
        """After an exception here, the two ends may not agree on which answer comes next."""
        try:
            yield
        except BaseException as error:
            self._abandon(f"was dismissed after a {type(error).__name__} in the loop's process")
            raise

    def _send(self) -> None:
        # A worker that has died shows in `collect`.
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while self._unsent:
                message, descriptors = self._unsent[0]
                if descriptors:
                    socket.send_fds(self.channel, [message], descriptors)
                else:
                    self.channel.send(message)
                self._unsent.popleft()

    def collect(self) -> None:
        """Takes the answers that have come, without waiting."""
        with self._in_step():
            while self.tickets and self._collect_one(self.tickets[0]):
                self.tickets.popleft()
            self._send()

    def _collect_one(self, ticket: Ticket) -> bool:
        try:
            message = self.channel.recv(_MESSAGE_ROOM)
        except BlockingIOError:
            return False
        except ConnectionError:
            message = b""
        if not message:
            self.note_death()
            return False
        slot = self._slots[ticket.place]
        ticket.row = slot.progress[0]
        try:
            outcome, parcel = pickle.loads(message)
            ticket.value, ticket.outcome = slot.unpack(parcel), outcome
        except Exception:
            where = f"as the result of DataLoader worker process {self.number} was unpickled"
            ticket.value, ticket.outcome = ExceptionWrapper(where=where), "error"
        return True

    def note_death(self) -> None:
        self.process.join(_GRACE_SECONDS)
        code = self.process.exitcode or 0
        if code >= 0:
            self._abandon(f"exited unexpectedly with exit code {code}")
            return
        hint = " (as when memory runs out)" * (-code == signal.SIGKILL)
        self._abandon(f"is killed by signal: {signal.strsignal(-code)}{hint}")

    def _abandon(self, what: str) -> None:
        self._death = f"DataLoader worker (pid {self.process.pid}) {what}"
        for ticket in self.tickets:
            ticket.outcome, ticket.value = "death", self._death
            ticket.row = self._slots[ticket.place].progress[0]
        self.tickets.clear()
        self._unsent.clear()
        self.dismiss()


def wait_until(is_done: Callable[[], object], workers: Iterable[Worker], timeout: float) -> None:
    """Collects the answers that have come, and more until `is_done`. A `timeout` of 0 is none."""
    deadline = time.monotonic() + (timeout or math.inf)
    seconds = 0.0
    while True:
        busy = {worker.channel.fileno(): worker for worker in workers if worker.tickets}
        poll = select.poll()
        for descriptor in busy:
            poll.register(descriptor, select.POLLIN)
        if events := poll.poll(1000 * seconds):
            for descriptor, _ in events:
                busy[descriptor].collect()
        elif seconds > 0:  # A worker's own child may keep the channel open after its death.
            for worker in busy.values():
                if not worker.process.is_alive():
                    worker.collect()
                    worker.note_death()
        if is_done():
            return
        seconds = min(deadline - time.monotonic(), 0.5)
        if seconds <= 0:
            raise Error(f"DataLoader timed out after {timeout} seconds")
