-- What arrives from outside and does not become a receipt.

-- An authentic webhook with no tenant, or a broker message that could not be accepted. It waits here
-- for an admin. Resolving it drops the body and keeps the row, so that a late copy is still known.
create table postroom.unrouted (
    id             uuid primary key,
    received_at    timestamptz not null,
    resolved_at    timestamptz,
    copies         bigint not null,
    size           integer not null,
    schema_version integer not null,
    source         text collate "C" not null,
    reason         text not null
                   constraint unrouted_reason check (reason in ('no_tenant', 'no_id', 'too_large', 'invalid')),
    detail         text not null,
    origin         text,                        -- where the broker had it
    identity       bytea,                       -- of id and content; null with no id, as copies cannot be told apart
    consumers      text[] not null,
    message_id     text,
    event_type     text not null,
    content_type   text not null,
    ordering_key   text,
    correlation_id text,
    causation_id   text,
    traceparent    text,
    tracestate     text,
    fingerprint    bytea,
    headers        jsonb,
    body           bytea,
    constraint unrouted_once unique (source, identity)
);

create index unrouted_waiting on postroom.unrouted (id) where resolved_at is null;

-- These rows have no tenant, so only those who may see every tenant may see them.
alter table postroom.unrouted enable row level security;
create policy overview on postroom.unrouted for select to postroom_overview using ((select postroom.all_tenants()));

grant select (
    id, received_at, resolved_at, copies, size, source, reason, detail, origin, consumers, message_id, event_type,
    content_type
) on postroom.unrouted to postroom_overview;
