"""Makes a workload's data inside a kit. It has a process of its own, for the kit's wheels."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import data
from kit import ROOT
from workloads import MANY_CHUNKS, PHOTOS

GAME_COUNT = 150


def gather_games(folder: Path, real_games: Path | None) -> None:
    """The workload has a hundred copies of each, so it takes only the first of many real ones."""
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    if real_games:
        for game in sorted(real_games.glob("*.gz"))[:GAME_COUNT]:
            shutil.copy(game, partial)
    else:
        player = ROOT / "examples" / "lc0" / "games.py"
        subprocess.run([sys.executable, player, partial, str(GAME_COUNT)], check=True)
    partial.rename(folder)


def main() -> None:
    workloads = {workload.name: workload for workload in (PHOTOS, MANY_CHUNKS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("games", type=Path, nargs="?", help="in place of the example's simple ones")
    args = parser.parse_args()

    workload, games = workloads[args.workload], args.data_dir / "games"
    if workload is MANY_CHUNKS and not games.exists():
        gather_games(games, args.games)
    data.prepare(workload, args.data_dir, ROOT / "photographs", games)


if __name__ == "__main__":
    main()
