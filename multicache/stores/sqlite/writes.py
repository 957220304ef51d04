"""The steps of a write. Each runs inside a transaction; the schema's triggers do the upkeep."""

import json
from collections.abc import Sequence
from sqlite3 import Connection

from multicache.stores.base import CHANGES_KEPT, INVALIDATIONS_KEPT, VERDICTS_PER_ENTRY
from multicache.stores.records import FencedError, Invalidation, Limits, NewAnswer, NewKey, Rank
from multicache.stores.rules import pack_labels
from multicache.stores.sqlite.texts import keep_text

# Trimming the log in steps spares most writes a page.
_TRIM_STEP = 256


def next_id(db: Connection, fence: int | None = None) -> int:
    serial, current = db.execute("SELECT serial, fence FROM state").fetchone()
    if fence not in (None, current):
        raise FencedError
    return int(serial) + 1


def add_answer(
    db: Connection, answer: NewAnswer, labels: str, new_id: int, now: float
) -> int | None:
    """Store the answer, under `new_id` unless an equal one stands."""
    key = answer.key
    curated = int(key.rank == Rank.CURATED)
    old_key, old_expiry, old_answer = db.execute(
        "SELECT k.id, k.expires,"
        " EXISTS (SELECT 1 FROM answers WHERE partition = ?1 AND digest = ?2)"
        " FROM state LEFT JOIN keys k ON k.partition = ?1 AND k.digest = ?2",
        (key.partition, key.digest),
    ).fetchone()
    if key.rank == Rank.MODEL:
        if old_key and old_expiry > now:
            return None
    elif old_answer and (kept := _keep_equal(db, answer, labels, now)):
        _renew_key(db, key, kept, new_id)
        return kept
    if old_key:
        db.execute("DELETE FROM keys WHERE id = ?", (old_key,))
    text = (keep_text(db, new_id, answer.value, key.query), len(answer.value), len(key.query))
    db.execute(
        "INSERT INTO answers VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?, ?)",
        (new_id, key.partition, key.digest, curated, key.expires, labels, *text),
    )
    _insert_key(db, key, new_id, new_id, None)
    return new_id


def promote(db: Connection, key: NewKey, answer_id: int, new_id: int, now: float) -> bool:
    allowed = db.execute(
        "SELECT expires FROM answers WHERE id = ?1 AND expires > ?2"
        " AND NOT EXISTS (SELECT 1 FROM verdicts"
        "  WHERE answer_id = ?1 AND digest = ?3 AND NOT approved)"
        " AND NOT EXISTS (SELECT 1 FROM keys"
        "  WHERE partition = ?4 AND digest = ?3 AND rank >= ?5 AND expires > ?2)",
        (answer_id, now, key.digest, key.partition, key.rank),
    ).fetchone()
    if allowed:
        key = key._replace(expires=min(key.expires, allowed[0]))
        _replace_key(db, key, new_id, answer_id, key.query)
    return allowed is not None


def remove_curated(
    db: Connection, label_sets: Sequence[Sequence[str]], spared: Sequence[int | None]
) -> None:
    doomed = {id_ for labels in label_sets for id_ in _labelled(db, labels)}.difference(spared)
    db.executemany("DELETE FROM answers WHERE id = ? AND curated", zip(sorted(doomed)))


def invalidate(db: Connection, invalidation: Invalidation) -> int:
    reached = json.dumps(_labelled(db, invalidation.labels))
    among = "IN (SELECT value FROM json_each(?))"
    removed = db.execute(
        f"DELETE FROM answers WHERE id {among} AND curated <= ?", (reached, invalidation.curated)
    ).rowcount
    db.execute(f"DELETE FROM keys WHERE answer_id {among} AND rank != ?", (reached, Rank.CURATED))
    db.execute(f"DELETE FROM verdicts WHERE answer_id {among} AND NOT by_user", (reached,))
    db.execute("UPDATE state SET fence = fence + 1")
    db.execute(
        "INSERT INTO invalidations SELECT fence, ?, ? FROM state",
        (pack_labels(invalidation.labels), invalidation.curated),
    )
    db.execute(
        "DELETE FROM invalidations WHERE fence <= (SELECT fence FROM state) - ?",
        (INVALIDATIONS_KEPT,),
    )
    return removed


def evict(db: Connection, limits: Limits, most: float = float("inf")) -> bool:
    """Remove the least recently used keys, and say whether the limits are met."""
    while most > 0:
        entries, size, logged = db.execute(
            "SELECT entries, bytes,"
            " (SELECT max(revision) FROM changes) - (SELECT min(revision) FROM changes) FROM state"
        ).fetchone()
        if logged > CHANGES_KEPT + _TRIM_STEP:
            trim_changes(db)
        excess = min(most, max(entries - limits.capacity, size > limits.max_bytes))
        if excess <= 0 or not entries:
            return True
        most -= excess
        db.execute(
            "DELETE FROM keys WHERE id IN"
            " (SELECT id FROM keys WHERE used IS NOT NULL ORDER BY used LIMIT ?)",
            (excess,),
        )
    return False


def expire(db: Connection, now: float, most: int) -> bool:
    """Remove expired keys, and say whether none is left."""
    removal = db.execute(
        "DELETE FROM keys WHERE id IN"
        " (SELECT id FROM keys WHERE expires < 1e308 AND expires <= ? LIMIT ?)",
        (now, most),
    )
    return removal.rowcount < most


def trim_changes(db: Connection) -> None:
    db.execute(
        "DELETE FROM changes WHERE revision <= (SELECT max(revision) FROM changes) - ?",
        (CHANGES_KEPT,),
    )


def trim_verdicts(db: Connection, limits: Limits) -> None:
    judged, curated = db.execute("SELECT judged, curated FROM state").fetchone()
    db.execute(
        "DELETE FROM verdicts WHERE id IN"
        " (SELECT id FROM verdicts WHERE NOT by_user ORDER BY id LIMIT ?)",
        (max(0, judged - VERDICTS_PER_ENTRY * (limits.capacity + curated)),),
    )


def _labelled(db: Connection, labels: Sequence[str]) -> list[int]:
    wanted = json.loads(pack_labels(labels))
    also = " AND EXISTS (SELECT 1 FROM labels WHERE label = ? AND answer_id = first.answer_id)"
    having = "SELECT answer_id FROM labels first WHERE label = ?" + also * (len(wanted) - 1)
    return [row[0] for row in db.execute(having if wanted else "SELECT id FROM answers", wanted)]


def _keep_equal(db: Connection, answer: NewAnswer, labels: str, now: float) -> int | None:
    """Remove the answers made for this query, except a live and equal one, which is renewed."""
    key = answer.key
    kept: int | None = db.execute(
        "SELECT max(id) FROM full_answers"
        " WHERE partition = ? AND digest = ? AND expires > ? AND curated = ? AND value = ?",
        (key.partition, key.digest, now, key.rank == Rank.CURATED, answer.value),
    ).fetchone()[0]
    db.execute(
        "DELETE FROM answers WHERE partition = ? AND digest = ? AND id IS NOT ?",
        (key.partition, key.digest, kept),
    )
    if kept:
        db.execute(
            "UPDATE answers SET labels = ?, expires = ? WHERE id = ?", (labels, key.expires, kept)
        )
        db.execute(
            "UPDATE keys SET expires = ?1 WHERE answer_id = ?2 AND expires > ?1",
            (key.expires, kept),
        )
        db.execute("DELETE FROM verdicts WHERE answer_id = ? AND digest = ?", (kept, key.digest))
    return kept


def _renew_key(db: Connection, key: NewKey, answer_id: int, new_id: int) -> None:
    """Keep the key where nothing but its expiry changes, so that no index has work to do."""
    renewal = db.execute(
        "UPDATE keys SET expires = ?, used = CASE WHEN used THEN ? END"
        " WHERE partition = ? AND digest = ? AND answer_id = ? AND rank = ?"
        " AND (SELECT fingerprint FROM vectors WHERE key_id = keys.id) = ?",
        (key.expires, new_id, key.partition, key.digest, answer_id, key.rank, key.fingerprint),
    )
    if renewal.rowcount:
        db.execute("UPDATE state SET serial = ?", (new_id,))
    else:
        _replace_key(db, key, new_id, answer_id, None)


def _replace_key(
    db: Connection, key: NewKey, key_id: int, answer_id: int, query: bytes | None
) -> None:
    # The old key steps aside before it goes: were it the answer's last, it would take the answer.
    db.execute(
        "UPDATE keys SET digest = x'' WHERE partition = ? AND digest = ?",
        (key.partition, key.digest),
    )
    _insert_key(db, key, key_id, answer_id, query)
    db.execute("DELETE FROM keys WHERE partition = ? AND digest = x''", (key.partition,))


def _insert_key(
    db: Connection, key: NewKey, key_id: int, answer_id: int, query: bytes | None
) -> None:
    dynamic = key.rank != Rank.CURATED
    used = key_id if dynamic else None
    text = (None, None) if query is None else (keep_text(db, key_id, b"", query), len(query))
    place = (key.partition, key.digest)
    db.execute(
        "INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (key_id, *place, answer_id, int(key.rank), key.kin, key.expires, used, *text),
    )
    db.execute(
        "INSERT INTO vectors VALUES (?, ?, ?, ?)",
        (key_id, int(dynamic), key.fingerprint, key.vector),
    )
