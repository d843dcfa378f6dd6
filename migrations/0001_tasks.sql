-- Anything that a supervisor carries out. Times are Unix milliseconds.
CREATE TABLE jobs (
    seq              INTEGER PRIMARY KEY AUTOINCREMENT,
    id               TEXT NOT NULL UNIQUE,
    kind             TEXT NOT NULL,
    status           TEXT NOT NULL CHECK (status IN
        ('queued', 'running', 'succeeded', 'failed', 'timed_out', 'cancelled', 'interrupted')),
    dir              TEXT,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    failure          TEXT,
    created_at       INTEGER NOT NULL,
    started_at       INTEGER,
    ended_at         INTEGER,
    -- Process identities as JSON: PID, start time and boot id.
    supervisor       TEXT,
    child            TEXT,
    CHECK ((ended_at IS NULL) = (status IN ('queued', 'running'))),
    CHECK ((failure IS NOT NULL) = (status = 'failed')),
    CHECK (started_at IS NOT NULL OR status NOT IN ('running', 'succeeded', 'timed_out'))
) STRICT;
CREATE INDEX jobs_unfinished ON jobs (seq) WHERE ended_at IS NULL;
CREATE INDEX jobs_by_status ON jobs (kind, status, seq);

CREATE TRIGGER ended_jobs_are_final BEFORE UPDATE OF status ON jobs WHEN OLD.ended_at IS NOT NULL
BEGIN
    SELECT RAISE(ABORT, 'the job has already ended');
END;

-- Written by triggers, so that no change of status can commit without its event.
CREATE TABLE events (
    seq    INTEGER PRIMARY KEY,
    job    INTEGER NOT NULL REFERENCES jobs (seq),
    status TEXT NOT NULL,
    at     INTEGER NOT NULL
) STRICT;

CREATE TRIGGER job_created AFTER INSERT ON jobs
BEGIN
    INSERT INTO events (job, status, at) VALUES (NEW.seq, NEW.status, NEW.created_at);
END;

CREATE TRIGGER job_moved AFTER UPDATE OF status ON jobs
BEGIN
    INSERT INTO events (job, status, at)
    VALUES (NEW.seq, NEW.status, coalesce(NEW.ended_at, NEW.started_at));
END;

CREATE TABLE tasks (
    seq         INTEGER PRIMARY KEY REFERENCES jobs (seq),
    cwd         TEXT NOT NULL,
    chain       TEXT NOT NULL REFERENCES jobs (id),
    -- Unique, because a task is continued once.
    parent      TEXT UNIQUE REFERENCES jobs (id),
    round       INTEGER NOT NULL CHECK (round >= 1),
    request_id  TEXT UNIQUE,
    -- A hash of the arguments that came with request_id.
    fingerprint TEXT CHECK ((fingerprint IS NULL) = (request_id IS NULL)),
    title       TEXT NOT NULL,
    spec        TEXT NOT NULL,
    report      TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_cwd ON tasks (cwd, seq);
CREATE INDEX tasks_by_chain ON tasks (chain, seq);

-- Apart from tasks, so that saving progress does not rewrite a megabyte of prompt.
CREATE TABLE prompts (
    task    TEXT PRIMARY KEY REFERENCES jobs (id),
    -- The caller's own words, and the whole message that the worker was sent.
    request TEXT,
    message TEXT NOT NULL
) STRICT;

CREATE TABLE reviews (
    seq    INTEGER PRIMARY KEY,
    task   TEXT NOT NULL REFERENCES jobs (id),
    review TEXT NOT NULL
) STRICT;
CREATE INDEX reviews_by_task ON reviews (task, seq);

CREATE TRIGGER reviews_are_final BEFORE UPDATE ON reviews
BEGIN
    SELECT RAISE(ABORT, 'reviews are appended, never edited');
END;
