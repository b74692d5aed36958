"""Today's program beside a build of the last release, on the same photos."""

import dataclasses
import time

from install import install
from settings import ROOT, Settings
from trials import Figures, MissingError, Results, Trial, run
from workloads import PHOTO_COUNT, PHOTOS, SMALL


def last_release(s: Settings) -> list[Trial]:
    released = dataclasses.replace(s, program=ROOT / ".env" / "release" / "build" / "stoker")

    def trials(whose: str, settings: Settings) -> list[Trial]:
        def require() -> None:
            if settings is released and not install("release"):
                raise MissingError("the last release could not be built")

        def first_epoch(_: Results) -> Figures:
            """With more epochs to come, so that it also notes the entry points."""
            require()
            began = time.perf_counter()
            run(settings.dump(PHOTOS, f"--num_batches={PHOTO_COUNT // PHOTOS.batch_size}"))
            return {"samples_per_second": PHOTO_COUNT / (time.perf_counter() - began)}

        def later_epochs(_: Results) -> Figures:
            require()
            return run(settings.stoker(PHOTOS, "--warm_up_epochs=2"))

        def small(_: Results) -> Figures:
            require()
            return run(settings.stoker(SMALL))

        return [
            Trial(f"photos/{whose}first-epoch", PHOTOS, first_epoch),
            Trial(f"photos/{whose}later-epochs", PHOTOS, later_epochs),
            Trial(f"small/{whose}plain", SMALL, small),
        ]

    pairs = zip(trials("released-", released), trials("", s), strict=True)
    return [trial for pair in pairs for trial in pair]
