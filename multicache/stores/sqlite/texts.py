"""Keeps queries and values where removing them leaves no copy in the file.

`secure_delete` zeroes a deleted row, but not the copies that SQLite leaves in a page's free space
when it moves live rows between pages. So text never moves. A short text lies in a slot, which is
only ever appended, or overwritten at the same size. A long one follows a page of padding, which
puts all of it on overflow pages. The schema's triggers zero and free them.
"""

from sqlite3 import Connection

PAGE_SIZE = 4096
_SMALLEST_SLOT = 64
_LARGEST_SLOT = 4 * PAGE_SIZE


def keep_text(db: Connection, owner: int, value: bytes, query: bytes) -> int | None:
    """Store the text of an answer or a promotion, and return its slot if it takes one."""
    if len(value) + len(query) > _LARGEST_SLOT:
        row = (owner, PAGE_SIZE, value, query)
        db.execute("INSERT INTO long_texts VALUES (?, zeroblob(?), ?, ?)", row)
        return None
    text = value + query
    # Four sizes to each doubling: few enough that a freed slot soon finds a use.
    step = max(_SMALLEST_SLOT, 2 ** len(text).bit_length() // 8)
    body = text.ljust(max(1, -(-len(text) // step)) * step, b"\0")
    free = db.execute("SELECT min(id) FROM free_slots WHERE size = ?", (len(body),))
    slot: int | None = free.fetchone()[0]
    if slot is None:
        return db.execute("INSERT INTO slots VALUES (NULL, ?)", (body,)).lastrowid
    db.execute("UPDATE slots SET body = ? WHERE id = ?", (body, slot))
    db.execute("DELETE FROM free_slots WHERE size = ? AND id = ?", (len(body), slot))
    return slot
