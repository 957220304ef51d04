"""Any form of a picture as one array, and back. Needs no OpenCV."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from multicache.errors import InputError, TooLargeError

Frame = NDArray[np.uint8]
"""Height x width x 3, in OpenCV's BGR order."""

MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM")
_LONGEST_SENT_SIDE = 2048


def decode_image(query: Any) -> Frame:
    """The picture as a viewer shows it. A BGR uint8 array is returned as it is, not copied."""
    if isinstance(query, np.ndarray):
        return _from_array(query)
    if not isinstance(query, Path | bytes | Image.Image):
        raise InputError(
            "An image must be a pathlib.Path, bytes, a Pillow image or a NumPy array, "
            f"not {type(query).__name__}."
        )
    name = f"The image {str(query)!r}" if isinstance(query, Path) else "The image"
    try:
        if isinstance(query, Image.Image):
            return _from_pillow(query)
        source = BytesIO(query) if isinstance(query, bytes) else query
        with Image.open(source, formats=_FORMATS) as image:
            return _from_pillow(image)
    except InputError:
        raise
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise TooLargeError(f"{name} is past the limit of {MAX_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise InputError(f"{name} is in none of the formats {', '.join(_FORMATS)}.") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file.
        raise InputError(f"{name} cannot be read: {error}") from error


def image_data_url(frame: Frame) -> str:
    """The frame as a JPEG data URL, reduced to what vision models take."""
    image = Image.fromarray(frame[..., ::-1])
    image.thumbnail((_LONGEST_SENT_SIDE, _LONGEST_SENT_SIDE))
    jpeg = BytesIO()
    image.save(jpeg, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"


def _check_size(width: int, height: int) -> None:
    if not width or not height:
        raise InputError("The image is empty.")
    if width * height > MAX_PIXELS:
        raise TooLargeError(
            f"The image is {width:,} x {height:,}; the limit is {MAX_PIXELS:,} pixels."
        )


def _from_pillow(image: Image.Image) -> Frame:
    _check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        floats = np.asarray(image)  # Files run from 0 to 1, and Pillow's own from 0 to 255.
        return _from_array(floats / 255 if floats.max() > 1 else floats)
    if image.mode.startswith("I"):
        grey = np.asarray(image).clip(0, 65535).astype(np.uint16)
        clear = grey == image.info.get("transparency", -1)
        return _from_array(np.where(clear, np.uint16(65535), grey))
    if image.has_transparency_data:
        image = _flattened(image.convert("RGBA"))
    pixels = bytearray(image.convert("RGB").tobytes("raw", "BGR"))
    return np.frombuffer(pixels, np.uint8).reshape(image.height, image.width, 3)


def _flattened(image: Image.Image) -> Image.Image:
    """On white, or on grey where white would hide much of what is drawn."""
    lightness = np.array(image.convert("L").histogram(mask=image.getchannel("A")))
    backdrop = "grey" if lightness[240:].sum() > lightness.sum() / 4 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image)


def _from_array(array: NDArray[Any]) -> Frame:
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise InputError(
            "An image array must be height x width, with 1 (grey), 3 (BGR) or 4 (BGRA) channels; "
            f"this one has shape {array.shape}."
        )
    _check_size(array.shape[1], array.shape[0])
    frame = _eight_bit(array)
    if frame.shape[2] == 4:
        return _from_pillow(Image.fromarray(frame[..., [2, 1, 0, 3]]))
    return np.ascontiguousarray(frame.repeat(3, axis=2) if frame.shape[2] == 1 else frame)


def _eight_bit(array: NDArray[Any]) -> Frame:
    if array.dtype == np.uint8:
        return array
    if array.dtype == np.uint16:
        # 8-bit pictures in a wider type would all be black, and so be one query.
        return np.asarray(array >> 8 if array.max() > 255 else array, np.uint8)
    if array.dtype.kind in "bf" and array.min() >= 0 and array.max() <= 1:
        return np.asarray(np.rint(array * np.float32(255)), np.uint8)
    raise InputError(
        f"An image array must be uint8, uint16, or floats from 0 to 1; this one is {array.dtype}"
        + (" with other values." if array.dtype.kind == "f" else ".")
    )
