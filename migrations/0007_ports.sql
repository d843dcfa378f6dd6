-- The first of the ten ports that are the job's own while it runs.
ALTER TABLE jobs ADD COLUMN first_port INTEGER;
