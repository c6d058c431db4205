-- Exact counts of the failing messages by cause, appended and folded like those by state. A message is counted while
-- it has a `failing_since`, in `work` or as DEAD. A cause is error text: show it only through `shown_cause`.

-- step: create the counts of failing messages
create table postroom.failure_delta (
    since        timestamptz not null,          -- the message's first failed attempt
    failed_at    timestamptz not null,          -- its last
    change       integer not null,              -- 1 or -1
    dead         boolean not null,
    tenant       text collate "C" not null,
    kind         text collate "C" not null constraint failure_delta_kind check (kind in ('receipt', 'event')),
    queue        text collate "C" not null,
    cause        text collate "C",
    public_cause text collate "C",
    build        text collate "C"
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);

alter table postroom.failure_delta replica identity full;
create index failure_delta_by_tenant on postroom.failure_delta (tenant);

-- A row goes with its last message.
create table postroom.failure_total (
    tenant       text collate "C" not null,
    kind         text collate "C" not null constraint failure_total_kind check (kind in ('receipt', 'event')),
    queue        text collate "C" not null,
    cause        text collate "C" not null,
    public_cause text collate "C" not null,
    build        text collate "C" not null,     -- empty for none
    failing      bigint not null,
    dead         bigint not null,
    first_seen   timestamptz,
    last_seen    timestamptz,
    newest_since timestamptz,                   -- no message of it has a later `failing_since`
    onsets       bigint[] not null,             -- see code/messages/failure_counts.sql
    primary key (tenant, kind, queue, cause, public_cause, build)
) with (fillfactor = 50);

call postroom.isolate('postroom.failure_delta');
call postroom.isolate('postroom.failure_total');

grant select on postroom.failure_delta, postroom.failure_total to postroom_console, postroom_overview;
grant insert on postroom.failure_delta to postroom_console;
