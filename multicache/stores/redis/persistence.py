"""What a server keeps on its disk. Managed services deny some of the commands used here."""

import time
from typing import Any

from redis import ResponseError

_POLL_SECONDS = 0.02


def logs_every_write(node: Any) -> bool:
    """Whether the server is known to restart with all that it has acknowledged."""
    try:
        settings = node.config_get("append*")
    except ResponseError:
        return False
    return (settings.get("appendonly"), settings.get("appendfsync")) == ("yes", "always")


def replace_snapshot(node: Any, wait: float) -> bool:
    """If the server would restart from a snapshot, have it save another. False if it has not yet.

    A server that has neither saved nor loaded one is not made to write its data to disk.
    """
    deadline = time.monotonic() + wait
    state = node.info("persistence")
    begun = state.get("rdb_saves")
    if state.get("aof_enabled") or not (begun or state.get("rdb_last_load_keys_loaded")):
        return True
    # A save that is under way holds the data as it was when it began.
    while state["rdb_saves"] - state["rdb_bgsave_in_progress"] <= begun:
        if not state["rdb_bgsave_in_progress"]:
            _begin_save(node)
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
        state = node.info("persistence")
    return bool(state["rdb_last_bgsave_status"] == "ok")


def _begin_save(node: Any) -> None:
    try:
        node.bgsave()
    except ResponseError as error:
        if "already in progress" not in str(error):
            raise
