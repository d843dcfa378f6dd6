-- Everything here is an addition that 0.1.0 can ignore, so the two versions can share the database.

-- Each format that the database has been brought to.
-- `user_version` stays at the oldest format that may use the database.
CREATE TABLE migrations (number INTEGER PRIMARY KEY) STRICT;

-- The format of the program that supervises the job. Null until it registers, and always for 0.1.0,
-- which writes none of the tables below.
ALTER TABLE jobs ADD COLUMN format INTEGER;
-- For a queued job: its limit on running tasks, and the queued task that wakes it by starting.
ALTER TABLE jobs ADD COLUMN slots INTEGER;
ALTER TABLE jobs ADD COLUMN behind TEXT REFERENCES jobs (id);

-- The inbox of every supervisor.
CREATE TABLE commands (
    seq     INTEGER PRIMARY KEY,
    job     TEXT NOT NULL REFERENCES jobs (id),
    command TEXT NOT NULL,
    sent_at INTEGER NOT NULL
) STRICT;
CREATE INDEX commands_by_job ON commands (job, seq);

-- Each run of a task's worker: number 0, then one for each repair.
CREATE TABLE attempts (
    job               TEXT NOT NULL REFERENCES jobs (id),
    number            INTEGER NOT NULL,
    tool_calls_before INTEGER NOT NULL,
    started_at        INTEGER,
    PRIMARY KEY (job, number)
) STRICT;

-- Absent while the attempt runs, and for ever if its supervisor was killed.
CREATE TABLE attempt_ends (
    job      TEXT NOT NULL,
    number   INTEGER NOT NULL,
    answer   TEXT,
    tree     TEXT,
    ended_at INTEGER,
    PRIMARY KEY (job, number),
    FOREIGN KEY (job, number) REFERENCES attempts (job, number)
) STRICT;

-- The checks after an attempt. For a plan run, `attempt` is the `seq` of its `checked` entry.
CREATE TABLE check_runs (
    job         TEXT NOT NULL REFERENCES jobs (id),
    attempt     INTEGER NOT NULL,
    position    INTEGER NOT NULL,
    command     TEXT NOT NULL,
    exit_code   INTEGER,
    timed_out   INTEGER NOT NULL,
    seconds     REAL NOT NULL,
    output_tail TEXT NOT NULL,
    PRIMARY KEY (job, attempt, position)
) STRICT;

-- A ledger: a job's rows add up to what it used. A negative row corrects an earlier count.
CREATE TABLE usage (
    seq           INTEGER PRIMARY KEY,
    job           TEXT NOT NULL REFERENCES jobs (id),
    model         TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost_usd      REAL,
    at            INTEGER NOT NULL
) STRICT;
CREATE INDEX usage_by_job ON usage (job);

-- What has happened in a plan run and to its steps, across all the jobs that have carried it out.
CREATE TABLE run_history (
    seq       INTEGER PRIMARY KEY,
    run       TEXT NOT NULL,
    job       TEXT NOT NULL REFERENCES jobs (id),
    kind      TEXT NOT NULL,
    step      TEXT,
    task      TEXT REFERENCES jobs (id),
    commit_id TEXT,
    -- The paths that the entry is about, as JSON.
    files     TEXT,
    at        INTEGER NOT NULL,
    CHECK ((step IS NULL) = (task IS NULL))
) STRICT;
CREATE INDEX run_history_by_run ON run_history (run, seq);

CREATE TRIGGER attempts_are_final BEFORE UPDATE ON attempts
BEGIN
    SELECT RAISE(ABORT, 'attempts are appended, never edited');
END;

CREATE TRIGGER attempt_ends_are_final BEFORE UPDATE ON attempt_ends
BEGIN
    SELECT RAISE(ABORT, 'attempts are appended, never edited');
END;

CREATE TRIGGER check_runs_are_final BEFORE UPDATE ON check_runs
BEGIN
    SELECT RAISE(ABORT, 'check runs are appended, never edited');
END;

CREATE TRIGGER usage_is_final BEFORE UPDATE ON usage
BEGIN
    SELECT RAISE(ABORT, 'usage is appended, never edited');
END;

CREATE TRIGGER run_history_is_final BEFORE UPDATE ON run_history
BEGIN
    SELECT RAISE(ABORT, 'the history of a run is appended, never edited');
END;

-- The feed. Triggers write it, so it also tells of what 0.1.0 does.
ALTER TABLE events ADD COLUMN kind TEXT NOT NULL DEFAULT 'status';
CREATE INDEX progress_by_job ON events (job) WHERE kind = 'progress';

-- Progress comes several times a second, so only a job's latest is kept.
CREATE TRIGGER progress_supersedes AFTER INSERT ON events WHEN NEW.kind = 'progress'
BEGIN
    DELETE FROM events WHERE kind = 'progress' AND job = NEW.job AND seq < NEW.seq;
END;

CREATE TRIGGER task_progressed AFTER UPDATE OF report ON tasks
BEGIN
    INSERT INTO events (job, status, at, kind)
    SELECT seq, status, CAST(unixepoch('subsec') * 1000 AS INTEGER), 'progress'
    FROM jobs WHERE seq = NEW.seq;
END;

CREATE TRIGGER run_progressed AFTER INSERT ON run_history
BEGIN
    INSERT INTO events (job, status, at, kind)
    SELECT seq, status, NEW.at, 'progress' FROM jobs WHERE id = NEW.job;
END;

CREATE TRIGGER task_reviewed AFTER INSERT ON reviews
BEGIN
    INSERT INTO events (job, status, at, kind)
    SELECT seq, status, CAST(unixepoch('subsec') * 1000 AS INTEGER), 'review'
    FROM jobs WHERE id = NEW.task;
END;
