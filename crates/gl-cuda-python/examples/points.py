"""PyTorch moves the points of a vertex buffer along the Lorenz attractor. moderngl draws them."""

import argparse

import gl_cuda
import moderngl
import torch

COUNT = 20_000
SIZE = (640, 480)
TIME_STEP = 0.01

VERTEX_SHADER = """
    #version 330
    in vec3 position;
    out vec3 tint;
    void main() {
        tint = mix(vec3(0.2, 0.5, 1.0), vec3(1.0, 0.6, 0.2), position.z / 50);
        gl_Position = vec4(position.x / 26, position.z / 28 - 1, 0, 1);
    }
"""
FRAGMENT_SHADER = """
    #version 330
    in vec3 tint;
    out vec4 color;
    void main() { color = vec4(tint, 1); }
"""


def velocity(positions: torch.Tensor) -> torch.Tensor:
    x, y, z = positions.unbind(dim=1)
    return torch.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000)
    steps = parser.parse_args().steps

    interop = gl_cuda.Interop.headless(device=0)
    points = interop.buffer((COUNT, 3), "float32")
    points.write(10 * torch.randn(COUNT, 3, device="cuda"))

    gl = moderngl.get_context()
    program = gl.program(vertex_shader=VERTEX_SHADER, fragment_shader=FRAGMENT_SHADER)
    vertices = gl.external_buffer(points.name, COUNT * 3 * 4)
    cloud = gl.vertex_array(program, [(vertices, "3f", "position")])
    framebuffer = gl.simple_framebuffer(SIZE)
    framebuffer.use()
    # A program with a GL window of its own would draw straight to that.
    drawn = interop.adopt_renderbuffer(framebuffer.color_attachments[0])

    with gl_cuda.Window("points", SIZE, device=0) as window:
        for _ in range(steps):
            with interop.map(points) as view:
                positions = torch.from_dlpack(view)
                positions.add_(velocity(positions), alpha=TIME_STEP)
            framebuffer.clear()
            cloud.render(moderngl.POINTS)
            if not window.show(drawn.read()):
                return
        height = torch.from_dlpack(points.read())[:, 2].mean().item()
        print(f"After {steps} steps the points' mean height is {height:.1f}.")
        window.wait()


if __name__ == "__main__":
    main()
