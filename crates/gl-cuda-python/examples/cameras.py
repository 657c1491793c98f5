"""moderngl draws sixteen cameras' views of a ball, and a model learns from the batch where it is.

A window shows what the model gets.
"""

import argparse
import random

import gl_cuda
import moderngl
import torch

GRID, SIDE = 4, 64
CAMERAS = GRID * GRID
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]

# Both shaders count in a camera's own coordinates, from -1 to 1.
VERTEX_SHADER = """
    #version 330
    out vec2 at;
    void main() {
        at = vec2(gl_VertexID % 2, gl_VertexID / 2) * 2 - 1;
        gl_Position = vec4(at, 0, 1);
    }
"""
FRAGMENT_SHADER = """
    #version 330
    uniform vec2 ball;
    in vec2 at;
    out vec4 color;
    void main() {
        vec3 sky = vec3(0.5, 0.7, 1.0), ground = vec3(0.2, 0.4, 0.1);
        vec2 offset = (at - ball) / 0.3;
        float height = 1 - dot(offset, offset);
        float light = dot(vec3(offset, sqrt(max(height, 0))), vec3(-0.4, 0.6, 0.7));
        vec3 surface = vec3(1.0, 0.3, 0.2) * (0.2 + max(light, 0));
        color = vec4(height > 0 ? surface : at.y > -0.2 ? sky : ground, 1);
    }
"""


class Cameras:
    """Each camera has a tile of one framebuffer, from left to right and then upwards."""

    def __init__(self, gl: moderngl.Context) -> None:
        self.framebuffer = gl.simple_framebuffer((GRID * SIDE, GRID * SIDE))
        self.program = gl.program(vertex_shader=VERTEX_SHADER, fragment_shader=FRAGMENT_SHADER)
        self.quad = gl.vertex_array(self.program, [])

    def draw(self, balls: list[tuple[float, float]]) -> None:
        self.framebuffer.use()
        for camera, ball in enumerate(balls):
            row, column = divmod(camera, GRID)
            self.framebuffer.viewport = (column * SIDE, row * SIDE, SIDE, SIDE)
            self.program["ball"] = ball
            self.quad.render(moderngl.TRIANGLE_STRIP, vertices=4)


def mosaic(batch: torch.Tensor) -> torch.Tensor:
    tiles = batch.reshape(GRID, GRID, 3, SIDE, SIDE)
    return tiles.permute(2, 0, 3, 1, 4).reshape(3, GRID * SIDE, GRID * SIDE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    steps = parser.parse_args().steps

    interop = gl_cuda.Interop.headless(device=0)
    cameras = Cameras(moderngl.get_context())
    capture = interop.capture((SIDE, SIDE), cameras=CAMERAS)
    model = torch.nn.Sequential(
        torch.nn.AvgPool2d(4),
        torch.nn.Flatten(),
        torch.nn.Linear(3 * (SIDE // 4) ** 2, 256),
        torch.nn.ReLU(),
        torch.nn.Linear(256, 2),
    ).cuda()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-4)

    with gl_cuda.Window("cameras", (512, 512), device=0) as window:
        miss = torch.tensor(float("nan"))
        for _ in range(steps):
            balls = [(random.uniform(-0.7, 0.7), random.uniform(-0.7, 0.7)) for _ in range(CAMERAS)]
            cameras.draw(balls)
            capture.grab(cameras.framebuffer)
            batch = torch.from_dlpack(capture.read(layout="chw", mean=MEAN, std=STD))

            miss = (model(batch) - torch.tensor(balls, device="cuda")).norm(dim=1).mean()
            optimizer.zero_grad()
            miss.backward()
            optimizer.step()
            if not window.show(mosaic(batch), mean=MEAN, std=STD):
                return
        print(f"After {steps} steps the model misses by {miss.item() * SIDE / 2:.1f} pixels.")
        window.wait()


if __name__ == "__main__":
    main()
