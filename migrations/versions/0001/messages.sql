-- Receipts and events. Each has an envelope, and exactly one current row that carries its state and
-- version: `work` while it is live, `outcome` once it has ended.

-- Written once. Only a purge changes it.
create table postroom.envelope (
    id             uuid primary key,
    created_at     timestamptz not null,
    schema_version integer not null,
    size           integer not null,
    tenant         text collate "C" not null,
    kind           text collate "C" not null,   -- 'receipt' or 'event'
    queue          text collate "C" not null,   -- the consumer or the destination
    source         text collate "C" not null,   -- empty for an event
    message_id     text collate "C",            -- the sender's id, or an event's idempotency key
    event_type     text not null,
    content_type   text not null,
    aggregate_type text,
    aggregate_id   text,
    ordering_key   text collate "C",
    correlation_id text collate "C",
    causation_id   text collate "C",
    traceparent    text,
    tracestate     text,
    replay_of      uuid,
    replay_root    uuid,                        -- the original at the top of a replay's tree
    fingerprint    bytea,                       -- supplied by the caller, in place of the body
    digest         bytea,                       -- stands in for the body after a purge
    headers        jsonb,
    body           bytea                        -- null for a JSON event, whose text is in `event`
);

-- Replays stand outside deduplication. The message id leads, so that search needs no tenant.
create unique index envelope_identity on postroom.envelope (message_id, tenant, source, queue)
    where message_id is not null and replay_of is null;
create index envelope_by_key on postroom.envelope (ordering_key, id) where ordering_key is not null;
create index envelope_by_correlation on postroom.envelope (correlation_id) where correlation_id is not null;
create index envelope_by_causation on postroom.envelope (causation_id) where causation_id is not null;
create index envelope_by_root on postroom.envelope (replay_root) where replay_root is not null;

-- The outbox as Debezium's Outbox Event Router expects it. Never updated: retention only deletes.
create table postroom.event (
    id             uuid primary key,
    created_at     timestamptz not null,
    schema_version integer not null,
    tenant         text collate "C" not null,
    destination    text collate "C" not null,
    aggregatetype  text not null,
    aggregateid    text not null,
    type           text not null,
    correlation_id text,
    causation_id   text,
    traceparent    text,
    tracestate     text,
    replay_of      uuid,
    payload        json                         -- null for bytes that are not JSON
);

create table postroom.work (
    id           uuid primary key,
    version      bigint not null,
    changed_at   timestamptz not null,
    due_at       timestamptz not null,
    size         integer not null,
    failures     integer not null default 0,    -- since the last requeue
    crashes      integer not null default 0,    -- leases lost in a row; any makes it a suspect
    tenant       text collate "C" not null,
    kind         text collate "C" not null,
    queue        text collate "C" not null,
    state        text collate "C" not null,     -- PENDING, PROCESSING or RETRYABLE
    ordering_key text collate "C",
    place        bigint,                        -- set while it is parked behind its key's head
    lease        uuid,
    leased_until timestamptz,
    worker       text
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0);

-- The two *_by_state predicates hold for every row. They keep the planner from ever preferring these
-- indexes for a look-up by id, which it does when its statistics date from an empty table.
create index work_by_state on postroom.work (tenant, kind, queue, state, id) where queue <> '';
create index work_claimable on postroom.work (queue, kind, tenant, due_at, id)
    where state <> 'PROCESSING' and place is null and crashes = 0;
create index work_by_due on postroom.work (queue, kind, due_at) include (tenant)
    where state <> 'PROCESSING' and place is null and crashes = 0;
create index work_suspect on postroom.work (queue, kind, due_at) where state <> 'PROCESSING' and crashes > 0;
create index work_leased on postroom.work (leased_until) where leased_until is not null;
create index work_parked on postroom.work (ordering_key, tenant, kind, queue, place) where place is not null;

create table postroom.outcome (
    id       uuid primary key,
    version  bigint not null,
    ended_at timestamptz not null,
    attempts integer not null,
    purged   boolean not null default false,
    tenant   text collate "C" not null,
    kind     text collate "C" not null,
    queue    text collate "C" not null,
    state    text collate "C" not null,         -- COMPLETED, DEAD or DISCARDED
    cause    text collate "C",
    build    text
);

create index outcome_by_state on postroom.outcome (tenant, kind, queue, state, id) where queue <> '';
create index outcome_dead on postroom.outcome (id) include (ended_at, tenant, kind, queue, cause, build) where state = 'DEAD';
create index outcome_by_age on postroom.outcome (kind, purged, ended_at) where state <> 'DEAD';

-- One row per failed or crashed attempt.
create table postroom.attempt (
    id       uuid not null,
    version  bigint not null,                   -- the version that the attempt ran under
    ended_at timestamptz not null,
    number   integer not null,
    crashed  boolean not null,
    tenant   text collate "C" not null,
    cause    text collate "C" not null,
    error    text,
    worker   text,
    build    text,
    primary key (id, version)
);

call postroom.isolate('postroom.envelope');
call postroom.isolate('postroom.event');
call postroom.isolate('postroom.work');
call postroom.isolate('postroom.outcome');
call postroom.isolate('postroom.attempt');

create policy cdc on postroom.event for select to postroom_cdc using (destination = 'cdc');
grant select on postroom.event to postroom_cdc;

grant select, insert on postroom.envelope, postroom.event to postroom_console;
grant select, insert, update, delete on postroom.work, postroom.outcome to postroom_console;
grant select on postroom.attempt to postroom_console;

grant select on postroom.work, postroom.outcome to postroom_overview;
grant select (
    id, created_at, schema_version, size, tenant, kind, queue, source, message_id, event_type, content_type,
    aggregate_type, aggregate_id, ordering_key, correlation_id, causation_id, traceparent, replay_of, replay_root
) on postroom.envelope to postroom_overview;
grant select (id, version, ended_at, number, crashed, tenant, cause, build) on postroom.attempt
to postroom_overview;
