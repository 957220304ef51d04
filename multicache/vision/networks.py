"""The small networks that ship in this package."""

from functools import cache
from importlib.resources import files
from typing import Any

from multicache_encoders.sessions import open_session


@cache
def network(name: str) -> Any:
    return open_session(files(__package__).joinpath(f"{name}.onnx").read_bytes(), optimise=True)
