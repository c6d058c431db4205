-- A worker that is alive but cannot run a queue's handlers says why, for Health to show.

-- step: give worker a problem
alter table postroom.worker add column problem text;
