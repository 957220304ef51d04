"""Make multicache/vision/leaves.onnx. It takes about 30 minutes on two cores."""

from training.drawing import drawn, parser_for
from training.leaves.samples import Samples


def main():
    options = parser_for("leaves", __doc__, scenes=40_000, epochs=12).parse_args()
    views, labels = drawn(options.scenes, Samples, options.data)
    print(f"{len(labels):,} views", flush=True)

    from training.leaves.network import Network
    from training.things.network import train

    train(Network, views, labels, options.epochs, options.output)


if __name__ == "__main__":
    main()
