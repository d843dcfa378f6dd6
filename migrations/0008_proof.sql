-- What a run of the checks showed about the tests, as JSON. Its key is that of `check_runs`.
CREATE TABLE comparisons (
    job        TEXT NOT NULL REFERENCES jobs (id),
    attempt    INTEGER NOT NULL,
    comparison TEXT NOT NULL,
    PRIMARY KEY (job, attempt)
) STRICT;

CREATE TRIGGER comparisons_are_final BEFORE UPDATE ON comparisons
BEGIN
    SELECT RAISE(ABORT, 'comparisons are appended, never edited');
END;

-- A flaky test also makes an attempt's checks begin again, so that may happen more than once.
ALTER TABLE check_repeats RENAME TO single_check_repeats;
CREATE TABLE check_repeats (
    job      TEXT NOT NULL,
    number   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (job, number, position),
    FOREIGN KEY (job, number) REFERENCES attempts (job, number)
) STRICT;
INSERT INTO check_repeats SELECT * FROM single_check_repeats;
DROP TABLE single_check_repeats;

-- The job's kind, if 0.1.0 does not know it. To 0.1.0 it is then a delivery, which it may not end.
ALTER TABLE jobs ADD COLUMN later_kind TEXT;

-- Jobs that only run a task's checks again. Their results are in `rechecks`.
CREATE TABLE check_jobs (
    job    TEXT PRIMARY KEY REFERENCES jobs (id),
    task   TEXT NOT NULL REFERENCES jobs (id),
    -- The commands that are to join the task's checks, as JSON.
    checks TEXT NOT NULL
) STRICT;
CREATE INDEX check_jobs_by_task ON check_jobs (task);
