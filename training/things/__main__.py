"""Make multicache/vision/things.onnx. It takes about 40 minutes on one core."""

from training.things.samples import Samples
from training.things.script import make

if __name__ == "__main__":
    make("things", __doc__, Samples, scenes=30_000, epochs=24)
