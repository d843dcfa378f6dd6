ALTER TABLE tasks ADD COLUMN plan INTEGER REFERENCES plans (id);
CREATE INDEX tasks_by_plan ON tasks (plan) WHERE plan IS NOT NULL;

CREATE TABLE deliveries (
    job    TEXT PRIMARY KEY REFERENCES jobs (id),
    task   TEXT NOT NULL REFERENCES jobs (id),
    action TEXT NOT NULL CHECK (action IN ('apply', 'discard', 'revert'))
) STRICT;
CREATE INDEX deliveries_by_task ON deliveries (task);

-- One row for each job of a plan run. A job that resumes a run starts from the last row.
CREATE TABLE runs (
    seq  INTEGER PRIMARY KEY,
    job  TEXT NOT NULL UNIQUE REFERENCES jobs (id),
    plan INTEGER NOT NULL REFERENCES plans (id),
    run  TEXT NOT NULL
) STRICT;
CREATE INDEX runs_by_plan ON runs (plan, seq);
