-- Exact counts without scanning. Each transition appends a delta in its own transaction, which
-- blocks nobody, and upkeep folds the deltas into totals and per-minute history.

create table postroom.total (
    tenant     text collate "C" not null,
    kind       text collate "C" not null,
    queue      text collate "C" not null,
    pending    bigint not null,
    processing bigint not null,
    retryable  bigint not null,
    completed  bigint not null,
    dead       bigint not null,
    discarded  bigint not null,
    primary key (tenant, kind, queue)
) with (fillfactor = 50);

create table postroom.history (
    tenant    text collate "C" not null,
    minute    timestamptz not null,
    kind      text collate "C" not null,
    queue     text collate "C" not null,
    accepted  bigint not null,
    completed bigint not null,
    failed    bigint not null,
    primary key (tenant, minute, kind, queue)
) with (fillfactor = 80);

create index history_by_age on postroom.history (minute);

create table postroom.delta (
    at         timestamptz not null default clock_timestamp(),
    pending    integer not null default 0,
    processing integer not null default 0,
    retryable  integer not null default 0,
    completed  integer not null default 0,
    dead       integer not null default 0,
    discarded  integer not null default 0,
    accepted   integer not null default 0,
    failed     integer not null default 0,
    tenant     text collate "C" not null,
    kind       text collate "C" not null,
    queue      text collate "C" not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0);

create index delta_by_tenant on postroom.delta (tenant);

call postroom.isolate('postroom.total');
call postroom.isolate('postroom.history');
call postroom.isolate('postroom.delta');

grant select on postroom.total, postroom.history, postroom.delta
to postroom_console, postroom_overview;

grant insert on postroom.delta to postroom_console;
