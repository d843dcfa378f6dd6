-- The runner of a task, whose slots it takes.
ALTER TABLE jobs ADD COLUMN runner TEXT;
-- That of a run, or `local`.
ALTER TABLE runs ADD COLUMN runner TEXT;

-- 0.1.0 knows of no runner, and would run such a chain's worker on this machine.
CREATE TRIGGER chains_keep_their_runner BEFORE INSERT ON tasks
WHEN (SELECT runner FROM jobs WHERE seq = NEW.seq) IS NULL
    AND (SELECT runner FROM jobs WHERE id = NEW.parent) NOT NULL
BEGIN
    SELECT RAISE(ABORT, 'a later version of workbuddy-mcp began this task; restart this server');
END;

CREATE TRIGGER runs_keep_their_runner BEFORE INSERT ON runs
WHEN NEW.runner IS NULL
    AND (SELECT runner FROM runs WHERE plan = NEW.plan ORDER BY seq DESC LIMIT 1) != 'local'
BEGIN
    SELECT RAISE(ABORT, 'a later version of workbuddy-mcp began this run; restart this server');
END;

-- What we have made on runners. A row is written first, and deleted once that is gone.
CREATE TABLE placements (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    owner      TEXT NOT NULL,
    runner     TEXT NOT NULL,
    -- How to reach it, as JSON.
    address    TEXT NOT NULL,
    project    TEXT NOT NULL,
    -- The snapshot that both sides last had, as JSON.
    shared     TEXT,
    is_removed INTEGER NOT NULL DEFAULT 0,
    expires_at INTEGER NOT NULL,
    CHECK (shared IS NULL OR NOT is_removed)
) STRICT;
CREATE INDEX placements_by_owner ON placements (owner, seq);
