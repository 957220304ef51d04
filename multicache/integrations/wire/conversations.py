"""Lets `previous_response_id` name a hit, of which the model's server has never heard."""

import json

from multicache.integrations.chat.bypass import Bypass
from multicache.integrations.chat.content import Json
from multicache.integrations.wire.api import MALFORMED
from multicache.integrations.wire.responses import ID_PREFIX, input_items
from multicache.integrations.wire.scratch import Scratch


def names_a_hit(content: bytes) -> bool:
    return ID_PREFIX.encode() in content


def remember(scratch: Scratch, owner: str, request: Json, reply: Json) -> None:
    items = input_items(request) + reply["output"]
    scratch.set(owner + reply["id"], json.dumps(items))


def spelled_out(scratch: Scratch, owner: str, content: bytes) -> bytes | None:
    """If the request continues a hit: the request with the turns so far in place of the id."""
    if not names_a_hit(content):
        return None
    try:
        request = json.loads(content)
        earlier = json.loads(scratch.get(owner + request.pop("previous_response_id")))
        return json.dumps(request | {"input": earlier + input_items(request)}).encode()
    except (*MALFORMED, Bypass):
        return None  # The model's server says what is wrong with it, if anything is.
