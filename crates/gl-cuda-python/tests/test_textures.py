import io
import types

import gl_cuda
import numpy as np
import pytest
from libraries import DriverArray, new_stream
from numpy.testing import assert_allclose, assert_array_equal
from support import FRAMES, HEIGHT, SIZE, WIDTH, numbers, picture, seen_by_gl, written_by_gl

RGBA = picture(1)
OPAQUE = np.dstack([RGBA[..., :3], np.full((HEIGHT, WIDTH), 255, np.uint8)])
GREY = np.dstack([RGBA[..., 0]] * 3 + [OPAQUE[..., 3]])
READ_ONLY = np.frombuffer(RGBA.tobytes(), np.uint8).reshape(RGBA.shape)

WRITES = {
    "rgb": (RGBA[..., :3], {}, OPAQUE),
    "grey": (RGBA[..., 0], {}, GREY),
    "chw": (RGBA.transpose(2, 0, 1).copy(), {}, RGBA),
    "transposed": (RGBA.transpose(2, 0, 1), {"layout": "chw"}, RGBA),
    "batch of one": (RGBA[None], {}, RGBA),
    "reversed": (RGBA[::-1, ::-1], {}, RGBA[::-1, ::-1]),
    "broadcast": (np.broadcast_to(RGBA[0], RGBA.shape), {}, RGBA[[0] * HEIGHT]),
    "read-only": (READ_ONLY, {}, RGBA),
    "memoryview": (memoryview(RGBA.tobytes()).cast("B", RGBA.shape), {}, RGBA),
    "float64": (RGBA / 255, {}, RGBA),
    "uint16": (RGBA.astype(np.uint16) * 257, {}, RGBA),
    "bool": (RGBA > 127, {}, (RGBA > 127) * 255),
    "no flip": (RGBA, {"flip": False}, RGBA[::-1]),
    "bgr": (RGBA[..., 2::-1], {"bgr": True}, OPAQUE),
    "range": (RGBA / 127.5 - 1, {"range": (-1, 1)}, RGBA),
    "normalised": ((RGBA / 255 - 0.5) / 0.25, {"mean": 0.5, "std": [0.25] * 4}, RGBA),
}


@pytest.mark.parametrize("case", WRITES)
def test_write_converts(gl, interop, case):
    array, options, expected = WRITES[case]
    texture = interop.texture(SIZE, "rgba8")
    texture.write(array, **options)
    assert_array_equal(seen_by_gl(gl, texture), expected)


def saved_by_pillow(mode, file_format):
    pillow = pytest.importorskip("PIL.Image")
    file = io.BytesIO()
    pillow.fromarray(RGBA).convert(mode).save(file, file_format)
    return pillow.open(file)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_pillow_image_is_written(gl, interop, mode):
    image = saved_by_pillow(mode, "PNG")
    texture = interop.texture(SIZE)
    texture.write(image)
    assert_array_equal(seen_by_gl(gl, texture), image.convert("RGBA"))


@pytest.mark.parametrize("saved", [("P", "PNG"), ("LA", "PNG"), ("1", "PNG"), ("CMYK", "JPEG")])
def test_pillow_image_of_another_mode_is_refused_with_a_remedy(gl, interop, saved):
    image = saved_by_pillow(*saved)
    texture = interop.texture(SIZE)
    with pytest.raises(gl_cuda.ArgumentError, match=f'mode "{image.mode}".*convert'):
        texture.write(image)
    texture.write(image.convert("RGBA"))
    assert_array_equal(seen_by_gl(gl, texture), image.convert("RGBA"))


def test_strided_device_array_is_written(gl, interop):
    whole = DriverArray.of(picture(1, (HEIGHT, 2 * WIDTH, 4)), new_stream())
    row = 2 * WIDTH * 4
    last_row = whole.address + (HEIGHT - 1) * row
    view = DriverArray(last_row, RGBA.shape, "|u1", whole.stream, strides=(-row, 8, 1))
    texture = interop.texture(SIZE)
    texture.write(view)
    assert_array_equal(seen_by_gl(gl, texture), whole.numpy()[::-1, ::2])


def test_srgb_is_encoded_and_decoded(gl, interop):
    texture = interop.texture(SIZE)
    texture.write(np.full((HEIGHT, WIDTH), 0.25), srgb="encode")
    assert_array_equal(seen_by_gl(gl, texture)[..., :3], 137)
    assert_allclose(texture.read(srgb="decode", dtype="float32", channels=3), 0.25, atol=1e-3)


@pytest.mark.parametrize(
    ("format", "options", "shape", "dtype"),
    [
        ("rgba8", {}, (HEIGHT, WIDTH, 4), "uint8"),
        ("rgba8", {"channels": 3, "layout": "chw"}, (3, HEIGHT, WIDTH), "uint8"),
        ("rgba8", {"range": (-1, 1)}, (HEIGHT, WIDTH, 4), "float32"),
        ("RGB8", {"dtype": np.float16}, (HEIGHT, WIDTH, 3), "float16"),
        ("r32f", {}, (HEIGHT, WIDTH), "float32"),
        ("r16", {"layout": "chw"}, (1, HEIGHT, WIDTH), "uint16"),
        ("rg16f", {}, (HEIGHT, WIDTH, 2), "float16"),
        ("r16i", {}, (HEIGHT, WIDTH), "int32"),
        ("rgb10_a2", {}, (HEIGHT, WIDTH, 4), "float32"),
    ],
)
def test_new_array_suits_the_format(interop, format, options, shape, dtype):
    array = interop.texture(SIZE, format).read(**options)
    assert (array.shape, array.dtype, array.device) == (shape, dtype, interop.device)
    assert (array.numpy().shape, array.numpy().dtype) == (shape, dtype)


def test_floats_and_labels_keep_their_values(interop):
    floats, labels = interop.texture(SIZE, "r32f"), interop.texture(SIZE, "r32i")
    floats.write(numbers(0, (HEIGHT, WIDTH)) * 1e6)
    labels.write(RGBA[..., 0].astype(np.int64) * -1_000_001)
    assert_array_equal(floats.read(), numbers(0, (HEIGHT, WIDTH)) * 1e6)
    assert_array_equal(labels.read(), RGBA[..., 0].astype(np.int64) * -1_000_001)


def test_layers_are_a_batch(each_interop):
    texture = each_interop.texture(SIZE, layers=5)
    assert (texture.size, texture.layers, texture.format) == (SIZE, 5, "rgba8")
    batch = picture(1, (5, 4, HEIGHT, WIDTH))
    texture.write(batch)
    assert_array_equal(texture.read(), batch.transpose(0, 2, 3, 1))


def test_strided_out_is_filled_and_its_gaps_are_not(gl, interop):
    texture = interop.texture(SIZE)
    written_by_gl(gl, texture, RGBA)
    whole = np.zeros((HEIGHT, WIDTH, 2, 4), np.uint8)
    texture.read(whole[::-1, :, 1])
    assert_array_equal(whole[::-1, :, 1], RGBA)
    assert not whole[:, :, 0].any()


def test_ambiguous_shape_needs_its_layout(gl, interop):
    texture = interop.texture((4, 4))
    cube = picture(1, (4, 4, 4))
    with pytest.raises(gl_cuda.ArgumentError, match="give its layout"):
        texture.write(cube)
    texture.write(cube, layout="chw")
    assert_array_equal(seen_by_gl(gl, texture), cube.transpose(1, 2, 0))
    assert_array_equal(texture.read(), cube.transpose(1, 2, 0))


@pytest.mark.parametrize(
    "wrap",
    [lambda it: it, lambda it: it.glo, lambda it: types.SimpleNamespace(id=it.glo)],
    ids=["glo", "int", "id"],
)
def test_moderngl_texture_is_adopted(gl, each_interop, wrap):
    theirs = gl.texture(SIZE, 4)
    texture = each_interop.adopt_texture(wrap(theirs))
    assert (texture.name, texture.size) == (theirs.glo, SIZE)
    for frame in FRAMES:
        texture.write(picture(frame))
        assert theirs.read() == picture(frame)[::-1].tobytes()
        theirs.write(picture(frame + 10).tobytes())
        assert_array_equal(texture.read(flip=False), picture(frame + 10))
    texture.close()
    assert theirs.read() == picture(FRAMES[-1] + 10).tobytes()


def test_moderngl_renderbuffer_and_depth_texture_are_read(gl, each_interop):
    framebuffer = gl.framebuffer(gl.renderbuffer(SIZE), gl.depth_texture(SIZE))
    colors = each_interop.adopt_renderbuffer(framebuffer.color_attachments[0])
    depths = each_interop.adopt_texture(framebuffer.depth_attachment)
    for frame in FRAMES:
        framebuffer.clear(frame / 255, 0, 1, 1, depth=frame / 4)
        assert (colors.read().numpy() == [frame, 0, 255, 255]).all()
        assert_allclose(depths.read(), frame / 4, atol=1e-6)


REFUSALS = [
    (RGBA[1:], {}, gl_cuda.ArgumentError, r"13x7 takes \[7, 13\]"),
    (RGBA[:0], {}, gl_cuda.ArgumentError, "13x7"),
    (RGBA.ravel(), {}, gl_cuda.ArgumentError, "1 axes"),
    (RGBA[None, None], {}, gl_cuda.ArgumentError, "5 axes"),
    (RGBA.astype(np.complex64), {}, gl_cuda.ArgumentError, "<c8 is not supported"),
    (RGBA.astype(">f4"), {}, gl_cuda.ArgumentError, ">f4 is not supported"),
    (RGBA.astype(np.int64), {}, gl_cuda.ArgumentError, "for integer formats"),
    (RGBA.tolist(), {}, TypeError, "this list is not an array"),
    (RGBA, {"layout": "whc"}, ValueError, "choose from hw, hwc, chw"),
    (RGBA, {"flop": True}, TypeError, "'flop'"),
    (RGBA, {"dtype": "uint8"}, TypeError, "of a read only"),
    (RGBA, {"mean": "grey"}, TypeError, "mean is a number"),
    (RGBA, {"mean": [0, 1]}, gl_cuda.ArgumentError, "2 means"),
    (RGBA, {"std": 0}, gl_cuda.ArgumentError, "not 0"),
    (RGBA, {"std": 1, "range": (0, 1)}, gl_cuda.ArgumentError, "not both"),
    (DriverArray(RGBA.ctypes.data, (4, HEIGHT, WIDTH), "|u1", 1), {}, ValueError, "not device"),
]


def test_refused_write_names_the_cause_and_loses_nothing(gl, each_interop):
    texture = each_interop.texture(SIZE)
    texture.write(picture(2))
    for seed, (array, options, error, message) in enumerate(REFUSALS):
        written_by_gl(gl, texture, picture(seed))
        with pytest.raises(error, match=message):
            texture.write(array, **options)
        assert_array_equal(seen_by_gl(gl, texture), picture(seed))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": READ_ONLY}, "read-only"),
        ({"out": RGBA.copy(), "dtype": "float32"}, "out holds uint8"),
        ({"out": RGBA.copy(), "channels": 3}, "not both"),
        ({"dtype": "float64"}, "cannot be read as float64"),
        ({"dtype": "half"}, "half is not supported"),
        ({"channels": 5}, "1 to 4 channels"),
        ({"layout": "hw"}, "1 channels"),
    ],
)
def test_refused_read_names_the_cause(interop, options, message):
    with pytest.raises(gl_cuda.ArgumentError, match=message):
        interop.texture(SIZE).read(**options)


def test_bad_texture_is_refused(gl, interop):
    for size, message in [((0, 4), "cannot be made"), ((-1, 4), "width"), ((4,), "width, height")]:
        with pytest.raises(gl_cuda.ArgumentError, match=message):
            interop.texture(size)
    with pytest.raises(gl_cuda.ArgumentError, match="rgba8, r16"):
        interop.texture(SIZE, "rgba9")
    with pytest.raises(gl_cuda.ArgumentError, match="does not exist"):
        interop.adopt_texture(987654)
    with pytest.raises(TypeError, match="this is a buffer"):
        interop.adopt_texture(gl.buffer(reserve=4))
    with pytest.raises(TypeError, match=r"\.glo or \.id"):
        interop.adopt_texture("3")


def test_deleted_texture_is_an_error(gl, each_interop):
    theirs = gl.texture(SIZE, 4)
    texture = each_interop.adopt_texture(theirs)
    texture.write(RGBA)
    theirs.release()
    with pytest.raises(gl_cuda.Error, match="does not exist"):
        texture.write(RGBA)
