"""The kit's targets, over the trials that benchmark.py names."""

from collections.abc import Iterator, Sequence

from targets import Measure, Target, Wanted, figure, ratio, times, under
from trials import Results, rounded

# A run may wait for input for 1% of its time, so it is level within as much.
LEVEL = times(0.99)
AHEAD = Wanted("> 1", lambda value: value > 1)
RARELY = under(0.01, "< 1%")
NEARLY_LINEAR = Wanted("≥ 85%", lambda value: value >= 0.85)


def waiting(wanted: Wanted | None) -> Target:
    return "Waiting for input", wanted, figure("stoker", "input_wait_fraction", "{:.2%}".format)


def resnet(model: str) -> Iterator[Target]:
    """The small model is limited by its input on a fast GPU, and the large one by the GPU."""
    large = model == "resnet50"
    resident, loader = ratio("stoker", "pytorch-resident"), ratio("stoker", "pytorch-loader")
    yield "Stoker / PyTorch on a resident batch", LEVEL if large else None, resident
    yield "Stoker / PyTorch with its DataLoader", AHEAD if large else times(1.5), loader
    yield waiting(RARELY if large else None)


def lc0() -> Iterator[Target]:
    yield "Positions a second", None, figure("stoker", "samples_per_second", rounded)
    yield waiting(RARELY)


def cores_name(count: int) -> str:
    return f"{count} core{'s' * (count > 1)}"


def share_of_linear(count: int) -> Measure:
    def measure(results: Results) -> tuple[float, str]:
        share = results.ratio(cores_name(count), cores_name(1)) / count
        return share, f"{share:.1%} ({results.median(cores_name(count)):,.0f} a second)"

    return measure


def scaling(counts: Sequence[int]) -> Iterator[Target]:
    def rate(trial: str) -> Measure:
        return figure(trial, "samples_per_second", "{:,.0f} a second".format)

    yield "Photos on 1 core", None, rate(cores_name(1))
    for count in counts[1:]:
        yield f"Share of linear on {cores_name(count)}", NEARLY_LINEAR, share_of_linear(count)
    yield "Photos on all hardware threads", None, rate("all threads")
