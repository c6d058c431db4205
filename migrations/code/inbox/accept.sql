-- Accepting receipts.

create or replace function postroom.envelope_of(r postroom.new_receipt, id uuid, at timestamptz) returns postroom.envelope
language sql immutable
return row(
    id, at, coalesce(r.schema_version, 1), octet_length(r.body), r.tenant, 'receipt', r.consumer, r.source,
    r.message_id, r.event_type, coalesce(r.content_type, 'application/json'), null, null, r.ordering_key,
    r.correlation_id, r.causation_id, r.traceparent, r.tracestate, null, null, r.fingerprint, null, r.headers, r.body
)::postroom.envelope;

create or replace function postroom.receipt_problem(r postroom.new_receipt) returns text
language sql stable
return coalesce(
    postroom.message_problem(r.tenant, r.event_type, r.schema_version, r.content_type, octet_length(r.body), r.max_bytes),
    postroom.name_problem('source', r.source),
    postroom.name_problem('consumer', r.consumer),
    postroom.name_problem('message_id', r.message_id, 256),
    postroom.length_problem('ordering_key', r.ordering_key, 512),
    case when octet_length(r.fingerprint) not between 1 and 64 then 'fingerprint must be 1 to 64 bytes' end,
    postroom.extras_problem(r.not_before, r.correlation_id, r.causation_id, r.traceparent, r.tracestate, r.headers)
);

-- Outcomes: accepted, duplicate, conflict, backlog_full, or invalid with a problem.
create or replace function postroom.try_accept(
    r postroom.new_receipt, at_cap boolean default false, out outcome text, out id uuid, out state text, out problem text
)
language plpgsql as $$
declare
    e postroom.envelope := postroom.envelope_of(r, null, null);
    holder postroom.envelope;
begin
    problem := postroom.receipt_problem(r);
    if problem is not null then
        outcome := 'invalid';
        return;
    end if;
    if postroom.setting('handling') is not null then
        e := postroom.inherit(e);
    end if;

    at_cap := at_cap or postroom.backlog_full(e.tenant);
    -- Goes round again only if retention drops the holder between the two steps.
    loop
        if not at_cap then
            id := postroom.store(e, r.not_before);
            if id is not null then
                outcome := 'accepted';
                state := 'PENDING';
                return;
            end if;
        end if;

        holder := postroom.holder_of(e);
        select s.state into state from postroom.status s where s.id = holder.id;
        exit when found;

        if at_cap then
            outcome := 'backlog_full';
            return;
        end if;
    end loop;

    id := holder.id;
    if postroom.same_content(holder, e) then
        outcome := 'duplicate';
        perform postroom.note_duplicate(holder);
    else
        outcome := 'conflict';
        perform postroom.note_conflict(holder, e);
    end if;
end $$;

-- The short way for the usual receipt: valid, with no key, delay or cap, and outside a handler. It stores
-- all those that are new in one statement, at a third of the cost of `try_accept`. Returns an id for
-- each item that it stored, and null for the others.
create or replace function postroom.accept_plain(receipts postroom.new_receipt[]) returns uuid[]
language plpgsql as $$
declare
    ids uuid[];
begin
    with item as materialized (
        select n, r, at, postroom.new_id(at) as id
        from (
            select unnest(receipts), generate_series(1, cardinality(receipts)), clock_timestamp() offset 0
        ) numbered (r, n, at)
    ), stored as (
        insert into postroom.envelope (
            id, created_at, schema_version, size, tenant, kind, queue, source, message_id, event_type, content_type,
            correlation_id, causation_id, traceparent, tracestate, fingerprint, headers, body
        )
        select e.id, e.created_at, e.schema_version, e.size, e.tenant, e.kind, e.queue, e.source, e.message_id,
               e.event_type, e.content_type, e.correlation_id, e.causation_id, e.traceparent, e.tracestate,
               e.fingerprint, e.headers, e.body
        from item, postroom.envelope_of(r, item.id, at) e
        where (r).ordering_key is null and (r).not_before is null and postroom.setting('handling') is null
          and postroom.receipt_problem(r) is null
          and not exists (select from postroom.backlog_cap c where c.tenant = (r).tenant)
        order by e.tenant, e.queue, e.message_id, e.source, n
        on conflict (message_id, tenant, source, queue) where message_id is not null and replay_of is null do nothing
        returning id, created_at, size, tenant, kind, queue
    ), queued as (
        insert into postroom.work (id, version, changed_at, due_at, size, tenant, kind, queue, state)
        select id, 1, created_at, created_at, size, tenant, kind, queue, 'PENDING' from stored order by id
    ), counted as (
        insert into postroom.delta (tenant, kind, queue, pending, accepted)
        select tenant, kind, queue, count(*), count(*) from stored group by tenant, kind, queue
    )
    select array_agg(case when item.id in (select id from stored) then item.id end order by n) into ids from item;
    return ids;
end $$;

-- One result per item, numbered from 1. Items with the same ordering key keep their order.
-- `max_wait` bounds each wait for another transaction that holds the same identity or key.
create or replace function postroom.accept_batch(receipts postroom.new_receipt[], max_wait interval default null)
returns table (item integer, outcome text, id uuid, state text, problem text)
language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    lock_timeout constant text := current_setting('lock_timeout');
    ids uuid[];
    full_tenant text;
    next record;
    result record;
begin
    perform postroom.commit_durably(),
            set_config('lock_timeout', coalesce(ceil(extract(epoch from max_wait) * 1000)::text, lock_timeout), true);
    ids := postroom.accept_plain(receipts);
    return query
        select n::integer, 'accepted', stored, 'PENDING', null from unnest(ids) with ordinality s (stored, n) where stored is not null;

    -- Every batch takes its locks in the same order, so that batches do not deadlock.
    for next in
        select r as receipt, n
        from (select unnest(receipts), generate_series(1, cardinality(receipts)), unnest(ids)) numbered (r, n, stored)
        where stored is null and array_position(ids, null) is not null
        order by (r).tenant collate "C", (r).consumer collate "C", (r).ordering_key collate "C",
                 case when (r).ordering_key is null then array[(r).message_id, (r).source] end collate "C", n
    loop
        -- Once a tenant is full it stays so for the batch, or a later message could overtake a refused one.
        result := postroom.try_accept(next.receipt, at_cap => ((next.receipt).tenant = full_tenant) is true);
        if result.outcome = 'backlog_full' then
            full_tenant := (next.receipt).tenant;
        end if;
        item := next.n;
        outcome := result.outcome;
        id := result.id;
        state := result.state;
        problem := result.problem;
        return next;
    end loop;
    perform set_config('lock_timeout', lock_timeout, true);
end $$;

create or replace function postroom.accept(
    tenant         text,
    source         text,
    consumer       text,
    message_id     text,
    event_type     text,
    payload        json default null,
    body           bytea default null,
    content_type   text default null,
    schema_version integer default 1,
    ordering_key   text default null,
    not_before     timestamptz default null,
    correlation_id text default null,
    causation_id   text default null,
    traceparent    text default null,
    tracestate     text default null,
    headers        jsonb default null,
    fingerprint    bytea default null,
    max_bytes      integer default null,
    out outcome    text,
    out id         uuid,
    out state      text
)
language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    r postroom.new_receipt;
    result record;
begin
    if payload is not null and body is not null then
        perform postroom.check_input('body cannot be given together with payload');
    end if;
    perform postroom.commit_durably();

    r.tenant := tenant;
    r.source := source;
    r.consumer := consumer;
    r.message_id := message_id;
    r.event_type := event_type;
    r.body := coalesce(body, convert_to(payload::text, 'UTF8'));
    r.content_type := coalesce(content_type, case when body is not null then 'application/octet-stream' end);
    r.schema_version := schema_version;
    r.ordering_key := ordering_key;
    r.not_before := not_before;
    r.correlation_id := correlation_id;
    r.causation_id := causation_id;
    r.traceparent := traceparent;
    r.tracestate := tracestate;
    r.headers := headers;
    r.fingerprint := fingerprint;
    r.max_bytes := max_bytes;
    result := postroom.try_accept(r);
    if result.outcome = 'invalid' then
        perform postroom.check_input(result.problem);
    elsif result.outcome = 'backlog_full' then
        perform postroom.refuse('backlog_full', 'the tenant''s backlog is at its cap; try again later');
    end if;

    outcome := result.outcome;
    id := result.id;
    state := result.state;
end $$;

grant execute on function postroom.accept, postroom.accept_batch to postroom_app;
