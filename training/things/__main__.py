"""Make multicache/vision/things.onnx. It takes about 20 minutes on two cores."""

from training.drawing import drawn, parser_for
from training.things.samples import Samples


def main():
    options = parser_for("things", __doc__, scenes=20_000, epochs=24).parse_args()
    views, labels = drawn(options.scenes, Samples, options.data)
    print(f"{len(labels):,} views", flush=True)

    from training.things.network import Network, train

    train(Network, views, labels, options.epochs, options.output)


if __name__ == "__main__":
    main()
