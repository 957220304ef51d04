"""The store's contract on SQLite."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from multicache.stores.records import (
    Change,
    Entry,
    Feed,
    FullEntry,
    Invalidation,
    Limits,
    Member,
    NewAnswer,
    NewKey,
    Rank,
    StoredAnswer,
    Totals,
)
from multicache.stores.rules import check_fit, is_users_write, pack_labels, pages, unpack_labels
from multicache.stores.sqlite import writes
from multicache.stores.sqlite.database import Database

# Long reads and sweeps go by pages, and let requests in between them.
_KEYS_PER_PAGE = 2000
_ANSWERS_PER_PAGE = 64

_ENTRY = "k.id, k.answer_id, k.partition, k.rank, a.value, v.approved"
_VERDICT = "LEFT JOIN verdicts v ON v.answer_id = k.answer_id AND v.digest = ?1"
_FETCH = f"""
    SELECT {_ENTRY}, k.digest,
        CASE WHEN k.query_size IS NOT NULL THEN ifnull(
            (SELECT substr(body, 1, k.query_size) FROM slots WHERE id = k.slot),
            (SELECT query FROM long_texts WHERE id = k.id)
        ) END,
        a.digest, a.query
    FROM json_each(?3) wanted
    CROSS JOIN keys k ON k.id = wanted.value AND k.expires > ?2
    CROSS JOIN full_answers a ON a.id = k.answer_id {_VERDICT}
"""


@cache
def _find_among(partitions: int) -> str:
    each = f"""
        SELECT {_ENTRY} FROM keys k CROSS JOIN full_answers a ON a.id = k.answer_id {_VERDICT}
        WHERE k.partition = ? AND k.digest = ?1 AND k.expires > ?2
    """
    head = "SELECT newest_curated, ?2, 0, 0, 0, 0 FROM state"
    return " UNION ALL ".join([head, *[each] * partitions])


class SqliteStore:
    """A store in one file, which the processes of a host may share, or in memory."""

    def __init__(self, path: str | None, *, read_only: bool = False) -> None:
        self.shared = path is not None
        self._db = Database(path, read_only=read_only)

    def find(self, partitions: Sequence[str], digest: bytes, now: float) -> tuple[list[Entry], int]:
        head, *rows = self._db.read(_find_among(len(partitions)), (digest, now, *partitions))
        return [Entry(*row) for row in rows], head[0]

    def fetch(self, key_ids: Sequence[int], digest: bytes, now: float) -> list[FullEntry]:
        return [
            FullEntry._make((*row[:7], row[9] if row[7] is None else row[7], *row[8:]))
            for row in self._db.read(_FETCH, (digest, now, _id_list(key_ids)))
        ]

    def changes(self, after: int | None) -> Feed:
        rows = self._db.read(
            "SELECT (SELECT max(revision) FROM changes), fence,"
            " c.partition, c.key_id, c.answer_id, c.kin"
            " FROM state LEFT JOIN changes c"
            " ON c.revision > ?1 AND ?1 >= (SELECT min(revision) FROM changes) - 1"
            " ORDER BY c.revision",
            (after,),
        )
        revision, fence, first = rows[0][:3]
        if after is None or after == revision:
            return Feed(revision, fence, ())
        return Feed(revision, fence, [Change(*row[2:]) for row in rows] if first else None)

    def members(self, partition: str) -> list[Member]:
        # The subquery sorts the ids, so that the table is read in order.
        rows = self._db.read(
            "SELECT id, answer_id, kin FROM keys"
            " WHERE id IN (SELECT id FROM keys WHERE partition = ?)",
            (partition,),
        )
        return list(map(Member._make, rows))

    def vectors(self, key_ids: Sequence[int]) -> list[tuple[int, str, bytes]]:
        sql = (
            "SELECT key_id, fingerprint, vector"
            " FROM json_each(?) wanted CROSS JOIN vectors ON key_id = wanted.value"
        )
        return [
            row
            for page in pages(key_ids, _KEYS_PER_PAGE)
            for row in self._db.read(sql, (_id_list(page),))
        ]

    def foreign_keys(self, modality: str, fingerprint: str) -> list[int]:
        foreign: list[int] = []
        last = 0
        while page := self._db.read(
            "SELECT id, instr(partition, ?) = 1 AND fingerprint != ?"
            " FROM keys CROSS JOIN vectors ON key_id = id WHERE id > ? ORDER BY id LIMIT ?",
            (f"{modality}/", fingerprint, last, _KEYS_PER_PAGE),
        ):
            foreign += [key_id for key_id, is_foreign in page if is_foreign]
            last = page[-1][0]
        return foreign

    def set_vectors(self, fingerprint: str, vectors: Mapping[int, bytes]) -> None:
        with self._db.write(patient=True) as db:
            db.executemany(
                "UPDATE vectors SET fingerprint = ?, vector = ? WHERE key_id = ?",
                [(fingerprint, vector, key_id) for key_id, vector in vectors.items()],
            )

    def add(
        self,
        answers: Sequence[NewAnswer],
        limits: Limits,
        now: float,
        *,
        fence: int | None = None,
        replacing: Sequence[Sequence[str]] = (),
    ) -> list[int | None]:
        check_fit(answers, limits)
        labels = [pack_labels(answer.labels) for answer in answers]
        curating = bool(replacing) or any(key.rank == Rank.CURATED for key, _, _ in answers)
        with self._db.write(patient=is_users_write(answers, replacing), durable=curating) as db:
            first = writes.next_id(db, fence)
            ids = [
                writes.add_answer(db, answer, labels[place], first + place, now)
                for place, answer in enumerate(answers)
            ]
            if replacing:
                writes.remove_curated(db, replacing, ids)
            writes.evict(db, limits)
        return ids

    def promote(self, key: NewKey, answer_id: int, limits: Limits, now: float, fence: int) -> bool:
        with self._db.write() as db:
            stored = writes.promote(db, key, answer_id, writes.next_id(db, fence), now)
            if stored:
                writes.evict(db, limits)
        return stored

    def labels(self, answer_id: int) -> Sequence[str] | None:
        rows = self._db.read("SELECT labels FROM answers WHERE id = ?", (answer_id,))
        return unpack_labels(rows[0][0]) if rows else None

    def record(self, digest: bytes, verdicts: Mapping[int, bool]) -> None:
        with self._db.write() as db:
            db.executemany(
                "INSERT OR IGNORE INTO verdicts SELECT NULL, id, ?, ?, 0 FROM answers WHERE id = ?",
                [(digest, bool(approved), answer_id) for answer_id, approved in verdicts.items()],
            )

    def reject(self, partition: str, digest: bytes, answer_id: int) -> None:
        pair = (answer_id, digest)
        with self._db.write(patient=True) as db:
            db.execute("DELETE FROM verdicts WHERE answer_id = ? AND digest = ?", pair)
            db.execute(
                "INSERT INTO verdicts SELECT NULL, id, ?2, 0, 1 FROM answers WHERE id = ?1", pair
            )
            if db.execute(
                "DELETE FROM keys"
                " WHERE answer_id = ? AND digest = ? AND partition = ? AND rank != ?",
                (*pair, partition, Rank.CURATED),
            ).rowcount:
                db.execute(
                    "DELETE FROM answers"
                    " WHERE id = ? AND digest = ? AND partition = ? AND NOT curated",
                    (*pair, partition),
                )

    def merge(self, partition: str, kin: int, into: int) -> None:
        with self._db.write() as db:
            db.execute(
                "UPDATE keys INDEXED BY keys_by_kin SET kin = ? WHERE partition = ? AND kin = ?",
                (into, partition, kin),
            )

    def remove_key(self, key_id: int) -> None:
        with self._db.write() as db:
            db.execute("DELETE FROM keys WHERE id = ?", (key_id,))

    def invalidate(self, invalidation: Invalidation) -> int:
        with self._db.write(patient=True, durable=True) as db:
            removed = writes.invalidate(db, invalidation)
        self._db.scrub(withdrawn=True)
        return removed

    def invalidations(self, fence: int) -> tuple[list[Invalidation], int] | None:
        rows = self._db.read(
            "SELECT s.fence, i.labels, i.curated"
            " FROM state s LEFT JOIN invalidations i ON i.fence > ? ORDER BY i.fence",
            (fence,),
        )
        since = [Invalidation(unpack_labels(row[1]), bool(row[2])) for row in rows if row[1]]
        return (since, rows[0][0]) if fence + len(since) == rows[0][0] else None

    def touch(self, hits: Mapping[int, int]) -> None:
        with self._db.write() as db:
            first = writes.next_id(db)
            db.executemany(
                "UPDATE keys SET used = ? WHERE id = ? AND used IS NOT NULL", enumerate(hits, first)
            )
            db.executemany(
                "UPDATE answers SET hits = hits + ?2"
                " WHERE id = (SELECT answer_id FROM keys WHERE id = ?1)",
                hits.items(),
            )
            db.execute("UPDATE state SET serial = serial + ?", (len(hits),))

    def sweep(self, limits: Limits, now: float) -> None:
        done = False
        while not done:
            with self._db.write() as db:
                done = writes.expire(db, now, _KEYS_PER_PAGE) and writes.evict(
                    db, limits, _KEYS_PER_PAGE
                )
                if done:
                    writes.trim_changes(db)
                    writes.trim_verdicts(db, limits)
                    db.execute("DELETE FROM leases WHERE until <= ?", (time.time(),))
            if not done:
                self._db.give_way()
        self._db.scrub()

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        with self._db.write() as db:
            now = time.time()
            taken = db.execute(
                "INSERT INTO leases VALUES (?1, ?2, ?3) ON CONFLICT (name)"
                " DO UPDATE SET holder = ?2, until = ?3 WHERE holder = ?2 OR until <= ?4",
                (name, holder, now + seconds, now),
            )
        return taken.rowcount == 1

    def release(self, name: str, holder: str) -> None:
        with self._db.write() as db:
            db.execute("DELETE FROM leases WHERE name = ? AND holder = ?", (name, holder))

    def note(self, name: str) -> bytes | None:
        rows = self._db.read("SELECT value FROM notes WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def set_note(self, name: str, value: bytes) -> None:
        with self._db.write(patient=True) as db:
            db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, value))

    def totals(self) -> Totals:
        return Totals(*self._db.read("SELECT entries, bytes, curated FROM state")[0])

    def answers(self, now: float) -> Iterator[StoredAnswer]:
        last = 0
        while page := self._db.read(
            "SELECT id, partition, digest, query, value, labels, curated, expires, hits"
            " FROM full_answers WHERE id > ? AND expires > ? ORDER BY id LIMIT ?",
            (last, now, _ANSWERS_PER_PAGE),
        ):
            for row in page:
                yield StoredAnswer._make((*row[:5], unpack_labels(row[5]), bool(row[6]), *row[7:]))
            last = page[-1][0]

    def pause(self) -> None:
        self._db.pause()

    def resume(self) -> None:
        self._db.resume()

    def close(self) -> None:
        self._db.close()


def _id_list(ids: Sequence[int]) -> str:
    return json.dumps(list(map(int, ids)))
