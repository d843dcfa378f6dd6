-- A plan, or a judgement of its parent.
CREATE TABLE plans (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    cwd         TEXT NOT NULL,
    title       TEXT NOT NULL,
    parent      INTEGER REFERENCES plans (id),
    description TEXT NOT NULL
) STRICT;

-- What each planning job was asked and what it made: a revision of a plan, or a curation.
CREATE TABLE drafts (
    seq     INTEGER PRIMARY KEY,
    -- Absent if the text came from a person.
    job     TEXT UNIQUE REFERENCES jobs (id),
    plan    INTEGER REFERENCES plans (id),
    number  INTEGER NOT NULL,
    -- Lets the same curation call find its job again, until it has had the result.
    claim   TEXT UNIQUE,
    request TEXT CHECK ((request IS NULL) = (job IS NULL)),
    draft   TEXT NOT NULL,
    UNIQUE (plan, number)
) STRICT;
