-- Everything here is an addition that 0.1.0 can ignore.

-- A task's worker, and whether it waits for its quota, which holds that worker's queued tasks.
ALTER TABLE jobs ADD COLUMN worker TEXT;
ALTER TABLE jobs ADD COLUMN waits_for_quota INTEGER NOT NULL DEFAULT 0;
-- What becomes of a message that is sent now. The task's supervisor keeps it up to date.
ALTER TABLE jobs ADD COLUMN steering TEXT NOT NULL DEFAULT 'live';

-- What a task's worker was told while the task was under way.
CREATE TABLE messages (
    seq     INTEGER PRIMARY KEY,
    task    TEXT NOT NULL REFERENCES jobs (id),
    text    TEXT NOT NULL,
    sent_at INTEGER NOT NULL
) STRICT;
CREATE INDEX messages_by_task ON messages (task, seq);

CREATE TABLE arrivals (
    message    INTEGER PRIMARY KEY REFERENCES messages (seq),
    arrived_at INTEGER NOT NULL
) STRICT;

CREATE TRIGGER messages_are_final BEFORE UPDATE ON messages
BEGIN
    SELECT RAISE(ABORT, 'messages are appended, never edited');
END;

CREATE TRIGGER arrivals_are_final BEFORE UPDATE ON arrivals
BEGIN
    SELECT RAISE(ABORT, 'arrivals are appended, never edited');
END;

CREATE INDEX run_history_by_task ON run_history (task);
