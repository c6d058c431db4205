-- What the SQL functions take and return.

-- step: create the tables

create type postroom.new_receipt as (
    tenant         text,
    source         text,
    consumer       text,
    message_id     text,
    event_type     text,
    body           bytea,
    content_type   text,
    schema_version integer,
    ordering_key   text,
    not_before     timestamptz,
    correlation_id text,
    causation_id   text,
    traceparent    text,
    tracestate     text,
    headers        jsonb,
    fingerprint    bytea,
    max_bytes      integer
);

create type postroom.new_event as (
    tenant          text,
    aggregate_type  text,
    aggregate_id    text,
    event_type      text,
    body            bytea,
    content_type    text,
    destination     text,
    idempotency_key text,
    schema_version  integer,
    not_before      timestamptz,
    correlation_id  text,
    causation_id    text,
    traceparent     text,
    tracestate      text,
    headers         jsonb,
    max_bytes       integer
);

create type postroom.message as (
    id             uuid,
    tenant         text,
    queue          text,
    source         text,
    message_id     text,
    event_type     text,
    schema_version integer,
    attempt        integer,
    body           bytea,
    content_type   text,
    aggregate_type text,
    aggregate_id   text,
    ordering_key   text,
    correlation_id text,
    causation_id   text,
    traceparent    text,
    tracestate     text,
    headers        jsonb,
    replay_of      uuid,
    created_at     timestamptz,
    due_at         timestamptz,
    lease          uuid
);
