"""What GL's shaders draw and check, as a tensor."""

import torch
from opengl import Size


def planes(size: Size, first: int) -> torch.Tensor:
    """Upright CHW floats, of the colours of texels that count up from `first`."""
    width, height = size
    texels = first + torch.arange(width * height, device="cuda").reshape(height, width).flip(0)
    return torch.stack([(texels >> shift) & 255 for shift in (0, 8, 16)]) / 255
