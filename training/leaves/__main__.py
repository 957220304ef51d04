"""Make multicache/vision/leaves.onnx. It takes about 30 minutes on two cores."""

from training.leaves.samples import Samples
from training.things.script import make

if __name__ == "__main__":
    make("leaves", __doc__, Samples, scenes=40_000, epochs=12)
