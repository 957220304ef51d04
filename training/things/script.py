"""From the command line to a trained network, for those that look for small things."""

from importlib import import_module

from training.drawing import drawn, parser_for


def make(name, description, samples, scenes, epochs):
    options = parser_for(name, description, scenes, epochs).parse_args()
    views, labels = drawn(options.scenes, samples, options.data)
    print(f"{len(labels):,} views", flush=True)

    from training.things.network import train

    build = import_module(f"training.{name}.network").Network
    train(build, views, labels, options.epochs, options.output)
