"""Inline pictures, known by their pixels rather than by their encoding."""

import base64
from hashlib import sha256
from io import BytesIO

from multicache.recent import Recent

# A small file can unfold into a huge picture. Past these, pictures match byte for byte.
MOST_PIXELS = 25_000_000
MOST_PICTURES = 16

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
# A chat sends all its pictures again on each turn, and decoding costs far more than hashing.
_pixels_by_file: Recent[bytes, str | None] = Recent(1024)


def pixel_digest(encoded: str) -> str | None:
    """None for what is not one still picture that we can decode: that matches byte for byte."""
    file = sha256(encoded.encode(errors="surrogatepass")).digest()
    try:
        return _pixels_by_file[file]
    except KeyError:
        _pixels_by_file.keep(file, digest := _decoded_digest(encoded))
        return digest


def _decoded_digest(encoded: str) -> str | None:
    from PIL import Image

    from multicache.vision.images import decode_image

    try:
        file = base64.b64decode(encoded)
        with Image.open(BytesIO(file), formats=_FORMATS) as image:
            # Models differ in which frame they take, and in what they put behind transparency.
            if image.width * image.height > MOST_PIXELS or getattr(image, "is_animated", False):
                return None
            frame = decode_image(file)
            digest = sha256(frame.data)
            if image.has_transparency_data:
                unflattened = image.convert("RGBA")
                if any(unflattened.getchannel("A").histogram()[:255]):
                    digest.update(unflattened.tobytes())
    except Exception:  # Pillow raises many types for a damaged file.
        return None
    return f"{frame.shape}{digest.hexdigest()}"
