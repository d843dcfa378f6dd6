-- A plan's copy on GitHub, as JSON.
ALTER TABLE plans ADD COLUMN publication TEXT NOT NULL DEFAULT '{}';
CREATE INDEX plans_by_issue ON plans (publication ->> '$.issue.number');
