-- What reviewers have found wrong. A finding's number counts through its chain.
CREATE TABLE findings (
    chain   TEXT NOT NULL REFERENCES jobs (id),
    number  INTEGER NOT NULL,
    -- The task whose review raised it.
    task    INTEGER NOT NULL REFERENCES tasks (seq),
    text    TEXT NOT NULL,
    path    TEXT,
    line    INTEGER,
    quote   TEXT,
    command TEXT,
    PRIMARY KEY (chain, number)
) STRICT;

-- Each status that a review or a check has given a finding. Until the first, it is open.
CREATE TABLE finding_statuses (
    seq    INTEGER PRIMARY KEY,
    chain  TEXT NOT NULL,
    number INTEGER NOT NULL,
    task   INTEGER NOT NULL REFERENCES tasks (seq),
    status TEXT NOT NULL,
    FOREIGN KEY (chain, number) REFERENCES findings (chain, number)
) STRICT;
CREATE INDEX statuses_by_finding ON finding_statuses (chain, number, seq);

CREATE TRIGGER findings_are_final BEFORE UPDATE ON findings
BEGIN
    SELECT RAISE(ABORT, 'findings are appended, never edited');
END;

CREATE TRIGGER finding_statuses_are_final BEFORE UPDATE ON finding_statuses
BEGIN
    SELECT RAISE(ABORT, 'findings are appended, never edited');
END;

-- Commits and pull requests of a chain. They leave it open, so 0.1.0 need not know of them.
CREATE TABLE branch_deliveries (
    job    TEXT PRIMARY KEY REFERENCES jobs (id),
    task   TEXT NOT NULL REFERENCES jobs (id),
    action TEXT NOT NULL
) STRICT;
CREATE INDEX branch_deliveries_by_task ON branch_deliveries (task);

-- A branch that a chain or a run offers, as JSON, each time that it has got further.
CREATE TABLE proposals (
    seq      INTEGER PRIMARY KEY,
    owner    TEXT NOT NULL,
    job      TEXT NOT NULL REFERENCES jobs (id),
    proposal TEXT NOT NULL
) STRICT;
CREATE INDEX proposals_by_owner ON proposals (owner, seq);

CREATE TRIGGER proposals_are_final BEFORE UPDATE ON proposals
BEGIN
    SELECT RAISE(ABORT, 'proposals are appended, never edited');
END;

-- Jobs that open the pull request of a plan's run.
CREATE TABLE run_pull_requests (
    job     TEXT PRIMARY KEY REFERENCES jobs (id),
    run     TEXT NOT NULL,
    -- The last job that carried the run out.
    run_job TEXT NOT NULL REFERENCES jobs (id)
) STRICT;
CREATE INDEX pull_requests_by_run ON run_pull_requests (run);

-- Tasks that their caller has cancelled, and so has to make no more decisions on.
CREATE TABLE dismissals (
    task TEXT NOT NULL REFERENCES jobs (id),
    at   INTEGER NOT NULL
) STRICT;
CREATE INDEX dismissals_by_task ON dismissals (task, at);
