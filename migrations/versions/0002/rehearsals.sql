-- step: create rehearsal
-- An operator's request to a worker, and its answer. It lasts only while the operator waits.
create table postroom.rehearsal (
    tenant   text collate "C" not null,
    id       uuid not null default gen_random_uuid(),
    receipt  uuid not null,
    queue    text collate "C" not null,
    body     bytea,                             -- in place of the stored payload
    asked_at timestamptz not null default clock_timestamp(),
    taken    boolean not null default false,
    answer   jsonb,
    primary key (tenant, id)
);

call postroom.isolate('postroom.rehearsal');
grant select, insert, delete on postroom.rehearsal to postroom_console;
