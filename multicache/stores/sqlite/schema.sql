-- One row. `serial` hands out ids and marks of recency; triggers keep the totals.
CREATE TABLE state (
    serial INTEGER NOT NULL,
    fence INTEGER NOT NULL,
    newest_curated INTEGER NOT NULL DEFAULT 0,
    entries INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    curated INTEGER NOT NULL DEFAULT 0,
    judged INTEGER NOT NULL DEFAULT 0
);

-- Queries and values: see texts.py. A slot holds a value and then a query. A long text has
-- the id of its answer or promotion.
CREATE TABLE slots (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE free_slots (size INTEGER, id INTEGER, PRIMARY KEY (size, id)) WITHOUT ROWID;
CREATE TABLE long_texts (
    id INTEGER PRIMARY KEY,
    padding BLOB NOT NULL,
    value BLOB NOT NULL,
    query BLOB NOT NULL
);

CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    partition TEXT NOT NULL,
    digest BLOB NOT NULL,
    curated INTEGER NOT NULL,
    expires REAL NOT NULL,
    hits INTEGER NOT NULL DEFAULT 0,
    labels TEXT NOT NULL,
    slot INTEGER,
    value_size INTEGER NOT NULL,
    query_size INTEGER NOT NULL
);
CREATE INDEX answers_by_query ON answers (partition, digest);

CREATE VIEW full_answers AS
SELECT *,
    ifnull(
        (SELECT substr(body, 1, value_size) FROM slots WHERE id = answers.slot),
        (SELECT value FROM long_texts WHERE id = answers.id)
    ) AS value,
    ifnull(
        (SELECT substr(body, value_size + 1, query_size) FROM slots WHERE id = answers.slot),
        (SELECT query FROM long_texts WHERE id = answers.id)
    ) AS query
FROM answers;

CREATE TABLE labels (
    label TEXT NOT NULL,
    answer_id INTEGER NOT NULL,
    PRIMARY KEY (label, answer_id)
) WITHOUT ROWID;

-- `used` is NULL for a curated key, which is never evicted. A key never outlives its answer.
-- `query_size` is NULL where the query is the answer's own.
CREATE TABLE keys (
    id INTEGER PRIMARY KEY,
    partition TEXT NOT NULL,
    digest BLOB NOT NULL,
    answer_id INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    kin INTEGER NOT NULL,
    expires REAL NOT NULL,
    used INTEGER,
    slot INTEGER,
    query_size INTEGER
);
CREATE UNIQUE INDEX keys_by_query ON keys (partition, digest);
CREATE INDEX keys_by_answer ON keys (answer_id);
CREATE INDEX keys_by_kin ON keys (kin);
CREATE INDEX keys_by_use ON keys (used) WHERE used IS NOT NULL;
CREATE INDEX keys_by_expiry ON keys (expires) WHERE expires < 1e308;

-- Apart from the keys, so that their rows stay small.
CREATE TABLE vectors (
    key_id INTEGER PRIMARY KEY,
    counted INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    vector BLOB NOT NULL
);

CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY,
    answer_id INTEGER NOT NULL,
    digest BLOB NOT NULL,
    approved INTEGER NOT NULL,
    by_user INTEGER NOT NULL,
    UNIQUE (answer_id, digest)
);

-- Never empty, so that revisions are consecutive.
CREATE TABLE changes (
    revision INTEGER PRIMARY KEY,
    partition TEXT NOT NULL,
    key_id INTEGER NOT NULL,
    answer_id INTEGER,
    kin INTEGER NOT NULL
);

CREATE TABLE invalidations (
    fence INTEGER PRIMARY KEY,
    labels TEXT NOT NULL,
    curated INTEGER NOT NULL
);

CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, until REAL NOT NULL) WITHOUT ROWID;

CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);

CREATE TRIGGER answer_added AFTER INSERT ON answers BEGIN
    INSERT INTO labels SELECT value, new.id FROM json_each(new.labels);
    UPDATE state SET
        curated = curated + new.curated,
        bytes = bytes + (NOT new.curated) * (new.value_size + new.query_size);
END;

CREATE TRIGGER answer_relabelled AFTER UPDATE OF labels ON answers
WHEN new.labels != old.labels BEGIN
    DELETE FROM labels WHERE answer_id = old.id AND label IN (SELECT value FROM json_each(old.labels));
    INSERT INTO labels SELECT value, new.id FROM json_each(new.labels);
END;

CREATE TRIGGER answer_removed AFTER DELETE ON answers BEGIN
    DELETE FROM labels WHERE answer_id = old.id AND label IN (SELECT value FROM json_each(old.labels));
    DELETE FROM keys WHERE answer_id = old.id;
    DELETE FROM verdicts WHERE answer_id = old.id;
    UPDATE state SET
        curated = curated - old.curated,
        bytes = bytes - (NOT old.curated) * (old.value_size + old.query_size);
    UPDATE slots SET body = zeroblob(length(body)) WHERE id = old.slot;
    INSERT INTO free_slots SELECT length(body), id FROM slots WHERE id = old.slot;
    DELETE FROM long_texts WHERE id = old.id;
END;

CREATE TRIGGER key_added AFTER INSERT ON keys BEGIN
    INSERT INTO changes VALUES (NULL, new.partition, new.id, new.answer_id, new.kin);
    UPDATE state SET
        serial = new.id,
        entries = entries + (new.used IS NOT NULL),
        bytes = bytes + ifnull(new.query_size, 0),
        newest_curated = CASE WHEN new.used IS NULL THEN new.id ELSE newest_curated END;
END;

CREATE TRIGGER key_merged AFTER UPDATE OF kin ON keys WHEN new.kin != old.kin BEGIN
    INSERT INTO changes VALUES (NULL, new.partition, new.id, new.answer_id, new.kin);
END;

CREATE TRIGGER key_removed AFTER DELETE ON keys BEGIN
    INSERT INTO changes VALUES (NULL, old.partition, old.id, NULL, old.kin);
    UPDATE state SET entries = entries - (old.used IS NOT NULL);
    DELETE FROM vectors WHERE key_id = old.id;
    DELETE FROM answers
    WHERE id = old.answer_id AND NOT EXISTS (SELECT 1 FROM keys WHERE answer_id = old.answer_id);
END;

CREATE TRIGGER promotion_removed AFTER DELETE ON keys WHEN old.query_size IS NOT NULL BEGIN
    UPDATE state SET bytes = bytes - old.query_size;
    UPDATE slots SET body = zeroblob(length(body)) WHERE id = old.slot;
    INSERT INTO free_slots SELECT length(body), id FROM slots WHERE id = old.slot;
    DELETE FROM long_texts WHERE id = old.id;
END;

CREATE TRIGGER vector_added AFTER INSERT ON vectors WHEN new.counted BEGIN
    UPDATE state SET bytes = bytes + length(new.vector);
END;

CREATE TRIGGER vector_replaced AFTER UPDATE OF vector ON vectors WHEN new.counted BEGIN
    UPDATE state SET bytes = bytes + length(new.vector) - length(old.vector);
END;

CREATE TRIGGER vector_removed AFTER DELETE ON vectors WHEN old.counted BEGIN
    UPDATE state SET bytes = bytes - length(old.vector);
END;

CREATE TRIGGER verdict_added AFTER INSERT ON verdicts WHEN NOT new.by_user BEGIN
    UPDATE state SET judged = judged + 1;
END;

CREATE TRIGGER verdict_removed AFTER DELETE ON verdicts WHEN NOT old.by_user BEGIN
    UPDATE state SET judged = judged - 1;
END;
