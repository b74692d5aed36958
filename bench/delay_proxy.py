"""An HTTP proxy on loopback that holds each request back, as a distant server would.

It takes requests that have no body, and leaves the responses to the kernel to copy."""

import argparse
import fcntl
import os
import socket
import threading
import time
from contextlib import suppress

LOOPBACK = "127.0.0.1"
PIPE_BYTES = 2**20


def pass_requests(client: socket.socket, server: socket.socket, delay: float) -> None:
    with suppress(OSError), client.makefile("rb") as lines:
        head = b""
        for line in lines:
            head += line
            if line == b"\r\n":
                time.sleep(delay)
                server.sendall(head)
                head = b""
    with suppress(OSError):
        server.shutdown(socket.SHUT_RDWR)


def pass_responses(server: socket.socket, client: socket.socket) -> None:
    outlet, inlet = os.pipe()
    with suppress(OSError):  # The user's share of large pipes may be spent.
        fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    with suppress(OSError):
        while waiting := os.splice(server.fileno(), inlet, PIPE_BYTES):
            while waiting:
                waiting -= os.splice(outlet, client.fileno(), waiting)
    os.close(inlet)
    os.close(outlet)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)


def serve(client: socket.socket, server_port: int, delay: float) -> None:
    with client, socket.create_connection((LOOPBACK, server_port)) as server:
        for each in client, server:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        responses = threading.Thread(target=pass_responses, args=(server, client))
        responses.start()
        pass_requests(client, server, delay)
        responses.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "port", "server_port", "delay_ms":
        parser.add_argument(name, type=int)
    args = parser.parse_args()
    with socket.create_server((LOOPBACK, args.port)) as listener:
        while True:
            client, _ = listener.accept()
            work = client, args.server_port, args.delay_ms / 1000
            threading.Thread(target=serve, args=work, daemon=True).start()


if __name__ == "__main__":
    main()
