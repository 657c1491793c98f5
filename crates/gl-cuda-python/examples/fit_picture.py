"""A small network learns a picture from its pixels' coordinates, and a window shows each step."""

import argparse
import math

import gl_cuda
import torch

WIDTH, HEIGHT = 384, 256
FREQUENCIES = 128


def mandelbrot(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The picture to learn, as HWC floats."""
    c = torch.complex(1.8 * x - 0.6, 1.2 * y)
    z = torch.zeros_like(c)
    steps = torch.zeros_like(x)
    for _ in range(32):
        is_inside = z.abs() < 2
        z = torch.where(is_inside, z * z + c, z)
        steps += is_inside
    phases = torch.tensor([3.0, 3.6, 4.2], device=x.device)
    return (0.5 + 0.5 * torch.cos(0.25 * steps[..., None] + phases)) * (steps < 32)[..., None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000)
    steps = parser.parse_args().steps

    rows = torch.linspace(-1, 1, HEIGHT, device="cuda")
    columns = torch.linspace(-1, 1, WIDTH, device="cuda")
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    target = mandelbrot(x, y)

    # Sines of the coordinates let a small network learn fine detail.
    directions = 6 * math.pi * torch.randn(2, FREQUENCIES, device="cuda")
    angles = torch.stack([x, y], dim=-1) @ directions
    features = torch.cat([angles.sin(), angles.cos()], dim=-1)
    network = torch.nn.Sequential(
        torch.nn.Linear(2 * FREQUENCIES, 128),
        torch.nn.ReLU(),
        torch.nn.Linear(128, 128),
        torch.nn.ReLU(),
        torch.nn.Linear(128, 3),
    ).cuda()
    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)

    with gl_cuda.Window("fit_picture", (2 * WIDTH, 2 * HEIGHT)) as window:
        for _ in range(steps):
            image = network(features)
            if not window.show(image):
                return
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(image, target).backward()
            optimizer.step()
        error = torch.nn.functional.mse_loss(network(features), target).item()
        print(f"After {steps} steps the picture is at {-10 * math.log10(error):.1f} dB.")
        window.wait()


if __name__ == "__main__":
    main()
