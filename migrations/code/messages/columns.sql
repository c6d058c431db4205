-- Batches for accept_batch and emit_batch, from one array for each attribute. A client that sent the composite
-- types in binary would break as soon as a later version added an attribute.

create or replace function postroom.new_receipts(
    tenant text[], source text[], consumer text[], message_id text[], event_type text[], body bytea[],
    content_type text[], schema_version integer[], ordering_key text[], not_before timestamptz[],
    correlation_id text[], causation_id text[], traceparent text[], tracestate text[], headers jsonb[],
    fingerprint bytea[], max_bytes integer[]
) returns postroom.new_receipt[]
language plpgsql as $$
declare
    r postroom.new_receipt;
    receipts postroom.new_receipt[] := '{}';
begin
    for i in 1 .. cardinality(body) loop
        r.tenant := tenant[i];
        r.source := source[i];
        r.consumer := consumer[i];
        r.message_id := message_id[i];
        r.event_type := event_type[i];
        r.body := body[i];
        r.content_type := content_type[i];
        r.schema_version := schema_version[i];
        r.ordering_key := ordering_key[i];
        r.not_before := not_before[i];
        r.correlation_id := correlation_id[i];
        r.causation_id := causation_id[i];
        r.traceparent := traceparent[i];
        r.tracestate := tracestate[i];
        r.headers := headers[i];
        r.fingerprint := fingerprint[i];
        r.max_bytes := max_bytes[i];
        receipts[i] := r;
    end loop;
    return receipts;
end $$;

create or replace function postroom.new_events(
    tenant text[], aggregate_type text[], aggregate_id text[], event_type text[], body bytea[],
    content_type text[], destination text[], idempotency_key text[], schema_version integer[], not_before timestamptz[],
    correlation_id text[], causation_id text[], traceparent text[], tracestate text[], headers jsonb[],
    max_bytes integer[]
) returns postroom.new_event[]
language plpgsql as $$
declare
    e postroom.new_event;
    events postroom.new_event[] := '{}';
begin
    for i in 1 .. cardinality(body) loop
        e.tenant := tenant[i];
        e.aggregate_type := aggregate_type[i];
        e.aggregate_id := aggregate_id[i];
        e.event_type := event_type[i];
        e.body := body[i];
        e.content_type := content_type[i];
        e.destination := destination[i];
        e.idempotency_key := idempotency_key[i];
        e.schema_version := schema_version[i];
        e.not_before := not_before[i];
        e.correlation_id := correlation_id[i];
        e.causation_id := causation_id[i];
        e.traceparent := traceparent[i];
        e.tracestate := tracestate[i];
        e.headers := headers[i];
        e.max_bytes := max_bytes[i];
        events[i] := e;
    end loop;
    return events;
end $$;

grant execute on function postroom.new_receipts, postroom.new_events to postroom_app;
