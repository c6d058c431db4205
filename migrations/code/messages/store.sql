-- Storing a new message: what accept, emit and replay have in common.

-- Inside a handler, a new message carries on the story of the one being handled.
create or replace function postroom.inherit(e postroom.envelope) returns postroom.envelope
language plpgsql stable as $$
declare
    handled constant text := postroom.setting('handling');
    -- The library passes this along. At SERIALIZABLE, reading it from the table makes handlers that emit fail each other.
    cause json := postroom.setting('cause');
begin
    if cause is null then
        select json_build_object('correlation_id', h.correlation_id, 'traceparent', h.traceparent, 'tracestate', h.tracestate)
        into cause
        from postroom.envelope h
        where h.id = handled::uuid
          -- The setting can name any message.
          and (postroom.holds_role('postroom_app') or postroom.has_right(postroom.queue_right(h.kind), h.queue));
    end if;

    e.causation_id := coalesce(e.causation_id, handled);
    e.correlation_id := coalesce(e.correlation_id, cause ->> 'correlation_id', handled);
    if e.traceparent is null then
        e.traceparent := cause ->> 'traceparent';
        e.tracestate := cause ->> 'tracestate';
    end if;
    return e;
end $$;

-- Returns the new message's id, or null if its identity is taken. An event's `payload` is its body as
-- JSON, or null if the body is not JSON.
-- Where the destination has endpoints, this stores a delivery for each subscriber, and returns the id of the first.
create or replace function postroom.store(
    e postroom.envelope, not_before timestamptz, payload json default null, endpoint uuid default null,
    delivery_of uuid default null
) returns uuid
language plpgsql as $$
declare
    subscribers uuid[];
    body bytea;
begin
    if e.kind = 'event' then
        -- A copy goes to its original's endpoint, unless it is for another destination.
        if endpoint is null and e.replay_of is not null then
            select p.id into endpoint from postroom.endpoint p
            where (p.tenant, p.id, p.destination) = (e.tenant, postroom.endpoint_of(e.tenant, e.replay_of), e.queue);
        end if;
        if endpoint is null and exists (select from postroom.endpoint_destination d where d.name = e.queue) then
            subscribers := postroom.subscribers(e.tenant, e.queue, e.event_type);
            endpoint := subscribers[1];
        end if;
        e.ordering_key := concat_ws('/', endpoint, e.aggregate_type, e.aggregate_id);
    end if;
    e.created_at := clock_timestamp();
    e.id := postroom.new_id(e.created_at);
    if payload is not null then
        e.body := null;
    end if;

    insert into postroom.envelope (
        id, created_at, tenant, kind, queue, source, message_id, event_type, schema_version, content_type, body, size,
        fingerprint, aggregate_type, aggregate_id, ordering_key, correlation_id, causation_id, traceparent, tracestate,
        headers, replay_of, replay_root
    )
    select
        e.id, e.created_at, e.tenant, e.kind, e.queue, e.source, e.message_id, e.event_type, e.schema_version,
        e.content_type, e.body, e.size, e.fingerprint, e.aggregate_type, e.aggregate_id, e.ordering_key,
        e.correlation_id, e.causation_id, e.traceparent, e.tracestate, e.headers, e.replay_of, e.replay_root
    where not exists (select from postroom.erasure x where x.tenant = e.tenant)
    on conflict (message_id, tenant, source, queue) where message_id is not null and replay_of is null do nothing;
    if not found then
        -- A receipt may share its batch with other tenants', so `try_accept` refuses it without raising.
        if e.kind = 'event' or e.replay_of is not null then
            perform postroom.require_not_erased(e.tenant);
        end if;
        return null;
    end if;

    if e.kind = 'event' then
        insert into postroom.event (
            id, created_at, schema_version, tenant, destination, aggregatetype, aggregateid, type,
            correlation_id, causation_id, traceparent, tracestate, replay_of, payload
        )
        values (
            e.id, e.created_at, e.schema_version, e.tenant, e.queue, e.aggregate_type, e.aggregate_id, e.event_type,
            e.correlation_id, e.causation_id, e.traceparent, e.tracestate, e.replay_of, payload
        );
        if endpoint is not null then
            insert into postroom.delivery (tenant, id, endpoint, delivery_of) values (e.tenant, e.id, endpoint, delivery_of);
        end if;
        -- The commit hands it to change data capture, or no endpoint wants it, so nothing is left for a relay to do.
        if e.queue = 'cdc' or subscribers = '{}' then
            insert into postroom.outcome (id, version, ended_at, attempts, tenant, kind, queue, state)
            values (e.id, 1, e.created_at, 0, e.tenant, e.kind, e.queue, 'COMPLETED');
            perform postroom.recount(e.tenant, e.kind, e.queue, null, 'COMPLETED');
            return e.id;
        end if;
    end if;

    body := e.body;
    e.body := null;
    perform postroom.enqueue(e, 1, not_before, endpoint);
    insert into postroom.delta (tenant, kind, queue, pending, accepted) values (e.tenant, e.kind, e.queue, 1, 1);

    if subscribers[2] is not null then
        -- The first delivery holds the idempotency key for all.
        e.message_id := null;
        e.body := body;
        foreach endpoint in array subscribers[2:] loop
            perform postroom.store(e, not_before, payload, endpoint, e.id);
        end loop;
    end if;
    return e.id;
end $$;

grant execute on function postroom.store to postroom_console;

-- The message that holds an identity, without its body. This has to be a statement of its own, after
-- the insert: one that began earlier would not see a racing writer's row.
create or replace function postroom.holder_of(e postroom.envelope) returns postroom.envelope
language plpgsql as $$
declare
    holder postroom.envelope;
begin
    select h.id, h.tenant, h.event_type, h.schema_version, h.aggregate_type, h.aggregate_id, h.fingerprint
    into holder.id, holder.tenant, holder.event_type, holder.schema_version,
         holder.aggregate_type, holder.aggregate_id, holder.fingerprint
    from postroom.envelope h
    where (h.message_id, h.tenant, h.source, h.queue) = (e.message_id, e.tenant, e.source, e.queue)
      and h.replay_of is null;
    return holder;
end $$;
