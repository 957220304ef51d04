"""Make multicache/vision/glyphs.onnx. It takes about 35 minutes on one core."""

from pathlib import Path

from training.drawing import drawn, parser_for
from training.glyphs.samples import Samples


def main():
    parser = parser_for("glyphs", __doc__, scenes=24_000, epochs=20)
    parser.add_argument(
        "--fonts", type=Path, nargs="+", required=True, help="folders of .ttf files"
    )
    options = parser.parse_args()
    if not (fonts := sorted(path for folder in options.fonts for path in folder.glob("*.ttf"))):
        parser.error("The folders of --fonts hold no .ttf file.")
    patches, labels = drawn(options.scenes, Samples, options.data, fonts)
    print(f"{len(labels):,} patches, of which {labels.sum():,} show a changed glyph", flush=True)

    from training.glyphs.network import train

    train(patches, labels, options.epochs, options.output)


if __name__ == "__main__":
    main()
