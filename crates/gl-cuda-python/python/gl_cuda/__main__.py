"""Prints what the drivers can do, and tries a real round trip on each transport that works."""

import argparse
import sys
from typing import Final

import gl_cuda

_WIDTH, _HEIGHT = 101, 99
_TRANSPORTS: Final = ("shared", "registered", "staged")


def _round_trip(interop: gl_cuda.Interop) -> bool:
    """CUDA writes a texture, GL copies it, and CUDA reads the copy upside down."""
    rows = [bytes((row + column) % 251 for column in range(_WIDTH)) for row in range(_HEIGHT)]
    texture = interop.texture((_WIDTH, _HEIGHT), "r8")
    texture.write(memoryview(b"".join(rows)).cast("B", (_HEIGHT, _WIDTH)))
    capture = interop.capture((_WIDTH, _HEIGHT), "r8")
    capture.grab(texture)
    received = bytearray(_WIDTH * _HEIGHT)
    capture.read(memoryview(received).cast("B", (_HEIGHT, _WIDTH)), flip=False)
    return received == b"".join(reversed(rows))


def _examine(device: int | None) -> bool:
    """Whether some transport works, and each that is said to work does."""
    with gl_cuda.Interop.headless(device) as interop:
        print(f"Python       {sys.version.split()[0]}")
        print(interop.report())
    outcomes = []
    for transport in _TRANSPORTS:
        try:
            with gl_cuda.Interop.headless(device, transport=transport) as interop:
                is_right = _round_trip(interop)
            outcome = "correct" if is_right else "WRONG DATA"
        except gl_cuda.UnavailableError:
            # The report has said why.
            continue
        except gl_cuda.Error as error:
            outcome = str(error)
        print(f"Round trip   {transport.title()}: {outcome}")
        outcomes.append(outcome)
    return set(outcomes) == {"correct"}


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gl_cuda", description=__doc__)
    parser.add_argument("--device", type=int, help="a CUDA device (default: the one that draws)")
    try:
        return 0 if _examine(parser.parse_args().device) else 1
    except gl_cuda.Error as error:
        print(f"gl-cuda cannot work here: {error}")
        return 1


if __name__ == "__main__":
    sys.exit(_main())
