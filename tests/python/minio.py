"""An S3 server on loopback, and just enough of a client to fill it."""

import contextlib
import json
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

KEY, SECRET = "made-up-key", "made-up-secret"


class Server:
    def __init__(self, folder):
        self._folder = folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": self._folder}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on"}
        program = Path(sys.executable).with_name("minio")
        command = [
            program,
            "server",
            "--quiet",
            f"--address=127.0.0.1:{self.port}",
            self._folder / "data",
        ]
        self.process = subprocess.Popen(
            command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self.process.poll() is None:
            with contextlib.suppress(OSError):
                direct.open(f"http://127.0.0.1:{self.port}/minio/health/cluster").close()
                return
            time.sleep(0.05)
        raise RuntimeError("minio did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def put(self, objects):
        """Through pyarrow, in a process of its own. `objects` has a file for each bucket/key."""
        script = """if True:
            import json, pathlib, sys, concurrent.futures, pyarrow.fs
            s3 = pyarrow.fs.S3FileSystem(
                endpoint_override=sys.argv[1], allow_bucket_creation=True, allow_delayed_open=True
            )
            objects = json.load(sys.stdin)
            for bucket in {key.split("/")[0] for key in objects}:
                s3.create_dir(bucket)
            def put(key):
                with s3.open_output_stream(key, compression=None) as out:
                    out.write(pathlib.Path(objects[key]).read_bytes())
            list(concurrent.futures.ThreadPoolExecutor(8).map(put, objects))
        """
        command = [sys.executable, "-c", script, self.environment["AWS_ENDPOINT_URL"]]
        listed = json.dumps({key: str(path) for key, path in objects.items()})
        subprocess.run(command, input=listed, text=True, env=self.environment, check=True)
