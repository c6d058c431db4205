-- Each version names the oldest version whose builds can run on it. Null means only its own.

-- step: record which builds can run on a version
alter table postroom.migration add column oldest_build integer;
