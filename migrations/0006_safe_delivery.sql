-- The root of the task's work area, if that is more than its directory.
ALTER TABLE tasks ADD COLUMN area TEXT;

-- 0.1.0 would take such a chain's next snapshot of the directory alone, and deliver only part of it.
CREATE TRIGGER chains_keep_their_area BEFORE INSERT ON tasks
WHEN NEW.area IS NOT (SELECT area FROM tasks WHERE chain = NEW.chain ORDER BY seq LIMIT 1)
    AND NEW.parent NOT NULL
BEGIN
    SELECT RAISE(ABORT, 'a later version of workbuddy-mcp began this task; restart this server');
END;

-- The unfinished deliveries that this version, or a later one, has taken on.
CREATE TABLE guarded_deliveries (job TEXT PRIMARY KEY REFERENCES jobs (id)) STRICT;

-- 0.1.0 would find no snapshot of such a task, write nothing, and report success.
CREATE TRIGGER wide_applies_are_guarded BEFORE INSERT ON deliveries
WHEN NEW.action = 'apply'
    AND NEW.job NOT IN (SELECT job FROM guarded_deliveries)
    AND (SELECT area FROM tasks JOIN jobs USING (seq) WHERE id = NEW.task) NOT NULL
BEGIN
    SELECT RAISE(ABORT, 'a later version of workbuddy-mcp began this task; restart this server');
END;

-- 0.1.0 cannot roll back one that was killed. So the job holds its directory until we recover it.
CREATE TRIGGER guarded_deliveries_stay BEFORE UPDATE OF ended_at ON jobs
WHEN NEW.ended_at NOT NULL AND NEW.id IN (SELECT job FROM guarded_deliveries)
BEGIN
    SELECT RAISE(IGNORE);
END;

-- An undo is a delivery job with no row in `deliveries`, where 0.1.0 would not know its name.
CREATE TABLE undos (
    job      TEXT PRIMARY KEY REFERENCES jobs (id),
    task     TEXT NOT NULL REFERENCES jobs (id),
    -- What it takes back.
    delivery TEXT NOT NULL REFERENCES jobs (id),
    action   TEXT NOT NULL
) STRICT;
CREATE INDEX undos_by_task ON undos (task);

-- From then on `undos` is the record of that delivery, and every version sees the chain as open.
CREATE TRIGGER undo_reopens AFTER UPDATE OF status ON jobs
WHEN NEW.kind = 'delivery' AND NEW.status = 'succeeded'
BEGIN
    DELETE FROM deliveries WHERE job = (SELECT delivery FROM undos WHERE job = NEW.id);
END;

-- What a delivery wrote and removed, as JSON. It commits with the job's success.
CREATE TABLE receipts (
    job     TEXT PRIMARY KEY REFERENCES jobs (id),
    receipt TEXT NOT NULL
) STRICT;

-- Checks that a delivery ran again. Their results are in `check_runs`, as attempt 0 of its job.
CREATE TABLE rechecks (
    seq     INTEGER PRIMARY KEY,
    job     TEXT NOT NULL UNIQUE REFERENCES jobs (id),
    task    TEXT NOT NULL REFERENCES jobs (id),
    -- The snapshots before and after them, as JSON.
    seen    TEXT NOT NULL,
    left_as TEXT NOT NULL,
    altered INTEGER NOT NULL
) STRICT;
CREATE INDEX rechecks_by_task ON rechecks (task, seq);

-- An attempt's checks changed the work, and began again. Those before `position` no longer count.
CREATE TABLE check_repeats (
    job      TEXT NOT NULL,
    number   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (job, number),
    FOREIGN KEY (job, number) REFERENCES attempts (job, number)
) STRICT;

CREATE TRIGGER receipts_are_final BEFORE UPDATE ON receipts
BEGIN
    SELECT RAISE(ABORT, 'receipts are appended, never edited');
END;

CREATE TRIGGER rechecks_are_final BEFORE UPDATE ON rechecks
BEGIN
    SELECT RAISE(ABORT, 'check runs are appended, never edited');
END;
