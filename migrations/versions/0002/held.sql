-- Deliveries that a broker source has acknowledged, and whose tenant cannot take them yet.

-- step: create the table of held deliveries
create table postroom.held (
    id             bigint generated always as identity,    -- the order in which they are accepted
    held_at        timestamptz not null default clock_timestamp(),
    size           integer not null,
    schema_version integer not null,
    tenant         text collate "C" not null,
    source         text collate "C" not null,
    consumers      text[] not null,
    message_id     text collate "C" not null,
    event_type     text not null,
    content_type   text not null,
    ordering_key   text,
    correlation_id text,
    causation_id   text,
    traceparent    text,
    tracestate     text,
    fingerprint    bytea,
    headers        jsonb,
    body           bytea not null,
    primary key (tenant, id)
) with (autovacuum_vacuum_scale_factor = 0.02);

create index held_by_message on postroom.held (message_id);

call postroom.isolate('postroom.held');
grant select (id, held_at, size, tenant, source, consumers, message_id, event_type) on postroom.held
to postroom_console, postroom_overview;
