"""Photos from an S3 server on loopback whose requests are delayed, against the local files."""

import functools
import http.client
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import processes
from delay_proxy import LOOPBACK
from install import install
from settings import BENCH, CORES, ROOT, Settings
from trials import Command, Figures, MissingError, Results, Running, Trial, TrialError, run, started
from workloads import TENFOLD

REQUEST_DELAY_MS = 30
START_SECONDS = 30
MINIO = ROOT / ".env" / "minio" / "bin"
BUCKET, PREFIX = "bench", "photos"
# The keys are made up, and open only the server that is started here.
KEY, SECRET, REGION = "bench-key", "bench-secret", "us-east-1"
STOKER_CORE, SERVER_CORE = {CORES[0]}, {CORES[-1]}


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until_ready(running: Running, port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while running.process.poll() is None and time.monotonic() < deadline:
        connection = http.client.HTTPConnection(LOOPBACK, port, timeout=START_SECONDS)
        with suppress(OSError), closing(connection):
            connection.request("GET", "/minio/health/cluster")
            if connection.getresponse().status == http.client.OK:
                return
        time.sleep(0.05)
    if running.process.poll() is not None:
        running.figures()  # Raises with its last words.
    raise TrialError("the server did not start")


@contextmanager
def server(s: Settings) -> Iterator[tuple[Running, int]]:
    """Yields MinIO and its port. Its objects stay in the scratch folder between turns."""
    port = free_port()
    words = [str(MINIO / "minio"), "server", "--quiet", f"--address={LOOPBACK}:{port}"]
    words += [f"--certs-dir={s.scratch_dir / 'certs'}", str(s.scratch_dir.resolve() / "minio")]
    variables = {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_API_ODIRECT": "off",  # The objects are in the page cache, as the local files are.
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with started(Command(words, 0, variables, SERVER_CORE)) as running:
        wait_until_ready(running, port)
        yield running, port


@contextmanager
def proxy(server_port: int) -> Iterator[tuple[Running, int]]:
    port = free_port()
    words = [sys.executable, BENCH / "delay_proxy.py", port, server_port, REQUEST_DELAY_MS]
    with started(Command([str(word) for word in words], 0, cores=SERVER_CORE)) as running:
        wait_until_ready(running, port)
        yield running, port


def put(url: str, *flags: str) -> None:
    words = [str(MINIO / "curl"), "--silent", "--show-error", "--fail", "--noproxy", "*"]
    words += ["--aws-sigv4", f"aws:amz:{REGION}:s3", "--user", f"{KEY}:{SECRET}"]
    done = subprocess.run([*words, "-X", "PUT", *flags, url], capture_output=True, check=False)
    if done.returncode != 0:
        raise TrialError(f"the upload failed: {done.stderr.decode().strip()}")


@functools.cache
def upload(s: Settings) -> None:
    with server(s) as (_, port):
        bucket = f"http://{LOOPBACK}:{port}/{BUCKET}"
        put(bucket)
        for file in TENFOLD.files(s.data_dir):
            put(f"{bucket}/{PREFIX}/{file.name}", "--upload-file", str(file))
    os.sync()  # Or the disk would still be busy with them during the first turn.


def client_variables(port: int) -> dict[str, str]:
    """They override those of the user's own account."""
    endpoint = f"http://{LOOPBACK}:{port}"
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": LOOPBACK,
    }


def remote(s: Settings, _: Results) -> Figures:
    if len(CORES) < 2:
        raise MissingError("the server needs a core of its own")
    if not install("minio"):
        raise MissingError("MinIO could not be installed")
    upload(s)
    with server(s) as (minio, server_port), proxy(server_port) as (delayer, port):
        url, variables = f"s3://{BUCKET}/{PREFIX}/", client_variables(port)
        pids = [minio.process.pid, delayer.process.pid]
        wall, cpu = time.perf_counter(), processes.cpu_seconds(pids)
        figures = run(s.stoker(TENFOLD, url=url, environment=variables, cores=STOKER_CORE))
        busy = (processes.cpu_seconds(pids) - cpu) / (time.perf_counter() - wall)
    return {**figures, "server_cpu_fraction": busy}


def s3(s: Settings) -> list[Trial]:
    """On ten times the photos, so that no epoch ends. Stoker has one core in both runs."""
    return [
        Trial("photos/s3", TENFOLD, functools.partial(remote, s)),
        Trial("photos/s3-local", TENFOLD, lambda _: run(s.stoker(TENFOLD, cores=STOKER_CORE))),
    ]
