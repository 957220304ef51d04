"""Downloaded weights, and the models that are derived from them."""

import mmap
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from multicache_encoders.sessions import shared_model


def hub_file(repository: str, revision: str, name: str) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    # Looking in the hub's cache directly saves importing its client, a third of a second.
    folder = f"models--{repository.replace('/', '--')}"
    downloaded = Path(HF_HUB_CACHE, folder, "snapshots", revision, name)
    if downloaded.exists():
        return downloaded
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name, revision=revision))


def derived_model[M](
    fingerprint: str, derive: Callable[[], bytes], open_model: Callable[[memoryview], M]
) -> M:
    """The process's one copy. Its file is derived on first use, and kept beside the hub's cache."""

    def load() -> M:
        from huggingface_hub.constants import HF_ASSETS_CACHE

        path = Path(HF_ASSETS_CACHE, "multicache", fingerprint.replace(":", "-"))
        with suppress(Exception), path.open("rb") as file:  # Missing or damaged: derive it again.
            return open_model(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
        content = derive()
        with suppress(OSError):  # On a read-only or full disk, each process derives its own.
            _write_whole(path, content)
        return open_model(memoryview(content))

    return shared_model(fingerprint, load)


def _write_whole(path: Path, content: bytes) -> None:
    """Other processes, and this one after a crash, see the whole file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
