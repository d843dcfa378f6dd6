-- Everything here is an addition that 0.1.0 can ignore.

-- Lets a board know the browsers that an earlier one on its port let in. Only digests are kept.
CREATE TABLE board_passes (
    seq       INTEGER PRIMARY KEY,
    port      INTEGER NOT NULL,
    to_read   TEXT NOT NULL,
    to_act    TEXT NOT NULL,
    issued_at INTEGER NOT NULL
) STRICT;

-- All that a list of chains needs, so that it never reads a task's JSON.
CREATE INDEX tasks_in_brief ON tasks (seq, chain, cwd, plan, title);

-- The feed also tells of these, which a page shows.
CREATE TRIGGER task_dismissed AFTER INSERT ON dismissals
BEGIN
    INSERT INTO events (job, status, at, kind)
    SELECT seq, status, NEW.at, 'progress' FROM jobs WHERE id = NEW.task;
END;

CREATE TRIGGER message_sent AFTER INSERT ON messages
BEGIN
    INSERT INTO events (job, status, at, kind)
    SELECT seq, status, NEW.sent_at, 'progress' FROM jobs WHERE id = NEW.task;
END;

CREATE TRIGGER message_arrived AFTER INSERT ON arrivals
BEGIN
    INSERT INTO events (job, status, at, kind)
    SELECT jobs.seq, status, NEW.arrived_at, 'progress'
    FROM jobs JOIN messages ON task = id WHERE messages.seq = NEW.message;
END;

CREATE TRIGGER draft_progressed AFTER UPDATE OF draft ON drafts
BEGIN
    INSERT INTO events (job, status, at, kind)
    SELECT seq, status, CAST(unixepoch('subsec') * 1000 AS INTEGER), 'progress'
    FROM jobs WHERE id = NEW.job;
END;
