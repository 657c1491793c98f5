"""Times gl_cuda beside the usual ways, with PyTorch, and checks every result."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import capture
import gl_cuda
import show
import torch
from measure import Timing
from opengl import Gl

import window

_SIZES = {"1080p": (1920, 1080), "4k": (3840, 2160)}

# How many times as fast as `usual` each must be, on an H100 or an H200.
_LEAST_GAINS = {
    "python/show/1080p": {"depth3": 3.0, "depth1": 1.3},
    "python/show/4k": {"depth3": 4.0, "depth1": 2.0},
    "python/capture/1080p": {"depth3": 2.6, "depth1": 1.15},
    "python/capture/4k": {"depth3": 3.2, "depth1": 1.7},
}
_MOST_HOST_US = 35
_LEAST_SPEED_WITH_A_WINDOW = 0.93

_Results = dict[tuple[str, str], Timing]


def _measure(
    interop: gl_cuda.Interop, gl: Gl, case_filter: str, skipped: list[str]
) -> Iterator[tuple[str, str, Timing]]:
    if case_filter in "python/window":
        if os.environ.get("DISPLAY"):
            yield from (("python/window", *result) for result in window.run().items())
        else:
            print("python/window is skipped: it needs an X11 display")
    for name, variants, run in [
        ("show", show.VARIANTS, show.run),
        ("capture", capture.VARIANTS, capture.run),
    ]:
        for label, size in _SIZES.items():
            case = f"python/{name}/{label}"
            for variant in variants:
                if case_filter in case and variant not in skipped:
                    yield case, variant, run(interop, gl, variant, size)


def _gain(results: _Results, case: str, variant: str) -> float | None:
    baseline = results.get((case, "usual")) or results.get((case, "alone"))
    return baseline.median_us / results[case, variant].median_us if baseline else None


def _misses(results: _Results) -> Iterator[str]:
    for (case, variant), timing in results.items():
        least = _LEAST_GAINS.get(case, {"window": _LEAST_SPEED_WITH_A_WINDOW}).get(variant)
        if least is None:
            continue
        gain = _gain(results, case, variant)
        if gain is None:
            yield f"{case} {variant} has no baseline in this run"
        elif gain < least:
            yield f"{case} {variant} is {gain:.2f} times as fast, and should be {least}"
        # In `window` the call waits for the GPU, which keeps the picture recent.
        if variant != "window" and timing.host_us > _MOST_HOST_US:
            yield f"{case} {variant} takes over {_MOST_HOST_US} µs on the host"


def _json(gl: Gl, results: _Results) -> str:
    rows = [
        {"case": case, "variant": variant, "age_us": None, **asdict(timing)}
        for (case, variant), timing in results.items()
    ]
    driver = gl.context.info["GL_VERSION"]
    return json.dumps(
        {"gpu": torch.cuda.get_device_name(), "driver": driver, "results": rows}, indent=2
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="only the cases that contain this")
    parser.add_argument("--skip", action="append", default=[], metavar="VARIANT")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    arguments = parser.parse_args()

    interop = gl_cuda.Interop.headless(device=0)
    gl = Gl()
    results: _Results = {}
    print(f"{'case':21} {'variant':10} {'median µs':>10} {'p99 µs':>10} {'host µs':>10}     gain")
    for case, variant, timing in _measure(interop, gl, arguments.filter, arguments.skip):
        results[case, variant] = timing
        gain = _gain(results, case, variant)
        times = f"{timing.median_us:10.1f} {timing.p99_us:10.1f} {timing.host_us:10.1f}"
        verdict = "verified" if timing.verified else "WRONG"
        print(f"{case:21} {variant:10} {times} {f'{gain:.2f}x' if gain else '':>8}  {verdict}")
        if arguments.json:
            arguments.json.write_text(_json(gl, results) + "\n")

    problems = list(_misses(results)) if arguments.check else []
    if not results:
        problems.append("no case has run")
    if not all(timing.verified for timing in results.values()):
        problems.append("some results were wrong")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
