"""The guard's last word on an answer that the learned rule would serve."""

from multicache.modality import Objection
from multicache.policy.decision import Decision, Inspect
from multicache.tiers.tier import Neighbour

_KEYS_COMPARED, _KEYS_TRIED = 10, 24
_WITNESSES = 2
"""An answer must be known to fit this many nearby wordings before it overrules a doubt."""


def through_a_key(
    keys: list[Neighbour],
    curated: Neighbour | None,
    risk: float,
    grey_floor: float,
    inspect: Inspect,
) -> Decision:
    """Serve a kin through one of its keys that the guard accepts, a curated answer's if it can."""

    def blocking(key: Neighbour) -> Objection | None:
        objection = inspect(key)
        return None if objection and objection.doubt and len(keys) >= _WITNESSES else objection

    if refusal := _conflicting_edit(keys, inspect):
        return refusal
    usable = [key for key in keys if key.similarity >= grey_floor]
    if curated:
        usable.sort(key=lambda key: key.answer_id != curated.answer_id)
    for key in usable[:_KEYS_TRIED]:
        if not blocking(key):
            reason = f"The estimated risk of {risk:.2%} is within the error budget."
            return Decision("learned", reason, key, serve=True)
    if objection := blocking(keys[0]):
        return Decision(objection.cause, objection.reason, keys[0])
    return Decision("below_threshold", "The likeliest answer is under the grey floor.", keys[0])


def _conflicting_edit(keys: list[Neighbour], inspect: Inspect) -> Decision | None:
    """A looser key must not let in a query that is a small edit of one key, and conflicts."""
    original = inspect.original(keys[:_KEYS_COMPARED]) if len(keys) > 1 else None
    for key in filter(None, (original, keys[0])):
        objection = inspect(key)
        if objection is None or objection.doubt or not (key is original or objection.final):
            continue
        if not (objection.lexical and inspect.attested(keys)):
            return Decision(objection.cause, objection.reason, key)
    return None
