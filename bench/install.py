"""Puts each peer in place, unless it is there already."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from settings import BENCH, BUILD, ROOT

# What an environment file cannot say.
VARIABLES = {"dali": {"CONDA_OVERRIDE_CUDA": "13.0"}}
PIP = {
    # The last release under the MIT licence.
    "albumentations": ["albumentations==2.0.8", "opencv-python-headless==5.1.*"],
    "spdl": ["spdl==0.8.*"],
    "turboloader": ["turboloader==2.39.*"],
    "tables": [
        "datasets==5.2.*",
        "grain==0.2.*",
        "orjson",
        "pyarrow==27.*",
        "tokenizers==1.0.*",
        "zephon==0.2.*",
    ],
}


def python(environment: str) -> Path:
    return ROOT / ".env" / environment / "bin" / "python"


def pip_install(environment: str, *words: str | Path) -> list[str | Path]:
    quietly = "--quiet", "--root-user-action=ignore"
    return [python(environment), "-m", "pip", "install", *quietly, *words]


@functools.cache
def install(name: str) -> bool:
    """Returns whether it worked."""
    commands: list[list[str | Path]]
    if name == "libtorch":
        target = "stoker_libtorch_peer"
        commands = [[ROOT / "run", "exec", "cmake", "--build", BUILD, "--target", target]]
    elif name == "release":
        commands = [[BENCH / "release.sh"]]
    elif name == "python":
        commands = [[ROOT / "scripts" / "python_env.sh"]]
    elif name == "wheel-in-tables":
        if not (install("python") and install("tables")):
            return False
        (wheel,) = (ROOT / "build-python" / "dist").glob("*.whl")
        # The first brings its dependencies. The second replaces an older build of the same version.
        again = "--no-deps", "--force-reinstall"
        commands = [pip_install("tables", wheel), pip_install("tables", *again, wheel)]
    else:
        file = BENCH / "environments" / f"{name.removesuffix('-cuda')}.yml"
        commands = [[ROOT / "scripts" / "conda_env.sh", name, file]]
        if name.endswith("-cuda"):
            variant = subprocess.check_output(ROOT / "scripts" / "libtorch_variant.sh", text=True)
            commands[0].append(variant.strip())
    if name in PIP:
        commands.append(pip_install(name, *PIP[name]))
    variables = {**os.environ, **VARIABLES.get(name, {})}
    return all(subprocess.call(words, env=variables, stdout=sys.stderr) == 0 for words in commands)
