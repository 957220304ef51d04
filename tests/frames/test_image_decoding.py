from io import BytesIO

import cv2
import numpy as np
import pytest
from PIL import Image

from multicache.errors import InputError, TooLargeError
from multicache.vision.images import decode_image
from tests.frames.drawn import yard


def saved(image, file_format, **options):
    file = BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def gap(first, second):
    return np.abs(first.astype(int) - second)


def test_every_orientation_is_upright(data):
    upright, *others = map(decode_image, sorted((data / "images/exif").glob("*.jpg")))
    assert len(others) == 7
    for frame in others:
        assert gap(frame, upright).mean() < 5  # Each has its own digit drawn on it.


def test_pngsuite_agrees_with_libpng(data):
    paths = sorted((data / "images/pngsuite").glob("*.png"))
    assert len(paths) > 150
    for path in paths:
        raw = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        raw = np.atleast_3d(raw / np.iinfo(raw.dtype).max)
        alpha = raw[..., 3:] if raw.shape[2] == 4 else np.ones_like(raw[..., :1])
        with Image.open(path) as image:
            if raw.shape[2] == 1 and "transparency" in image.info:  # OpenCV drops it for grey.
                alpha = raw != raw[0, 0]
        shown = (255 * raw[..., :3] * alpha + backdrop * (1 - alpha) for backdrop in (255, 128))
        assert min(gap(decode_image(path), each).max() for each in shown) <= 2.5, path.name


def test_one_picture_in_any_form_is_one_query(cache, data):
    for name in ("exif/Landscape_6.jpg", "pngsuite/basn6a16.png", "pngsuite/tbbn0g04.png"):
        path = data / "images" / name
        cache.put(path, name)
        frame = decode_image(path)
        with Image.open(path) as image:
            forms = [path.read_bytes(), image, frame, np.asfortranarray(frame)]
            assert {cache.get(form, exact=True).value for form in forms} == {name}


def test_the_same_bytes_in_another_shape_are_another_query(cache):
    cache.put(np.zeros((20, 30, 3), np.uint8), "wide")
    assert not cache.get(np.zeros((30, 20, 3), np.uint8)).hit


@pytest.mark.parametrize(("mode", "file_format"), [("CMYK", "JPEG"), ("RGB", "WEBP"), ("P", "GIF")])
def test_other_formats_keep_their_colours(mode, file_format):
    frame = yard()
    image = Image.fromarray(frame[..., ::-1]).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert gap(decode_image(saved(image, file_format)), frame).mean() < 4


def test_arrays_of_other_depths_and_layouts():
    frame = yard()
    assert np.array_equal(decode_image(frame.astype(np.uint16) * 257), frame)
    assert np.array_equal(decode_image(frame / 255), frame)
    assert np.array_equal(decode_image(frame[::2, ::-1]), frame[::2, ::-1])
    assert np.array_equal(decode_image(frame[..., 0]), frame[..., [0, 0, 0]])


def test_small_numbers_in_a_wide_type_do_not_all_turn_black():
    grey = yard()[..., 0]
    image = Image.fromarray(grey)
    float_tiff = saved(Image.fromarray(grey / np.float32(255)), "TIFF")
    for form in (grey.astype(np.uint16), image.convert("I"), image.convert("F"), float_tiff):
        assert np.array_equal(decode_image(form), decode_image(grey))


@pytest.mark.parametrize("ink", ["black", "white"])
def test_a_shape_on_transparency_stays_visible(ink):
    image = Image.new("RGBA", (20, 20))
    image.paste(ink, (5, 5, 15, 15))
    frame = decode_image(image)
    assert gap(frame[10, 10], frame[0, 0]).min() > 100


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (b"not a picture", "none of the formats"),
        (saved(Image.fromarray(yard()), "PNG")[:2000], "cannot be read"),
        (np.zeros((0, 5, 3), np.uint8), "empty"),
        (np.zeros((3, 32, 32), np.uint8), "shape"),
        (np.full((4, 4, 3), np.nan), "floats from 0 to 1"),
    ],
    ids=["text", "truncated", "empty", "channels first", "not finite"],
)
def test_bad_input_names_its_cause(cache, query, cause):
    with pytest.raises(InputError, match=cause):
        cache.get(query)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 10_000, 20_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(TooLargeError, match="80,000,000"):
        decode_image(f"P6 {side} {side} 255 ".encode())
