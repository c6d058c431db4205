-- Accepting many receipts in one statement.

-- The short way for the usual receipt: valid, with no key, delay, cap or rename, and outside a handler. It
-- stores all those that are new in one statement, at a third of the cost of `try_accept`. Returns an id for
-- each item that it stored, and null for the others.
create or replace function postroom.accept_plain(receipts postroom.new_receipt[]) returns uuid[]
language plpgsql as $$
declare
    changing constant text[] := postroom.names_in_change();
    ids uuid[];
begin
    with item as materialized (
        select n, r, at, postroom.new_id(at) as id
        from (
            select unnest(receipts), generate_series(1, cardinality(receipts)), clock_timestamp() offset 0
        ) numbered (r, n, at)
    ), stored as (
        insert into postroom.envelope (
            id, created_at, tenant, kind, queue, source, message_id, event_type, schema_version, content_type,
            body, size, fingerprint, correlation_id, causation_id, traceparent, tracestate, headers
        )
        select item.id, at, (r).tenant, 'receipt', (r).consumer, (r).source, (r).message_id, (r).event_type,
               coalesce((r).schema_version, 1), coalesce((r).content_type, 'application/json'),
               (r).body, octet_length((r).body), (r).fingerprint,
               (r).correlation_id, (r).causation_id, (r).traceparent, (r).tracestate, (r).headers
        from item
        where (r).ordering_key is null and (r).not_before is null and postroom.setting('handling') is null
          and postroom.receipt_problem(r) is null and (r).source <> all (changing) and (r).consumer <> all (changing)
          and not exists (select from postroom.backlog_cap c where c.tenant = (r).tenant)
          and not exists (select from postroom.erasure x where x.tenant = (r).tenant)
        order by (r).tenant collate "C", (r).consumer collate "C", (r).message_id collate "C", (r).source collate "C", n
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

-- The number of a tenant's first item that its cap has no room for, or null. Room goes in the order given, so that no
-- message overtakes a refused one. Neighbours with one id are a delivery for several consumers, and pass together.
create or replace function postroom.first_over_cap(receipts postroom.new_receipt[], tenant text) returns integer
language plpgsql as $$
declare
    room constant bigint := postroom.backlog_room(tenant);
begin
    if room is null or room >= cardinality(receipts) then
        return null;
    end if;
    return (
        select min(counted.n)
        from (
            select n, delivery is distinct from lag(delivery) over given as starts, sum(needs) over given - needs as taken
            from (
                select n, array[(r).source, (r).message_id] as delivery,
                       (postroom.receipt_problem(r) is null
                           and (postroom.holder_of(postroom.receipt_envelope(r))).id is null)::integer as needs
                from (select unnest(receipts), generate_series(1, cardinality(receipts))) numbered (r, n)
                where (r).tenant = first_over_cap.tenant
            ) own
            window given as (order by n)
        ) counted
        where counted.starts and counted.taken >= room
    );
end $$;

-- One result per item, numbered from 1, with the outcomes of `try_accept`, or forbidden. Items with the same ordering key
-- keep their order. `max_wait` bounds each wait for another transaction that holds the same identity or key.
create or replace function postroom.accept_batch(
    receipts postroom.new_receipt[], max_wait interval default null, compare boolean default true
)
returns table (item integer, outcome text, id uuid, state text, problem text)
language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    lock_timeout constant text := current_setting('lock_timeout');
    forbidden constant text[] := case when not postroom.holds_role('postroom_app') then postroom.forbidden_sources(receipts) end;
    ids uuid[];
    tenant text;
    over_cap integer;
    next record;
    result record;
begin
    if forbidden <> '{}' then
        return query
            select b.item, b.outcome, b.id, b.state, b.problem from postroom.accept_all_but(forbidden, receipts, max_wait, compare) b;
        return;
    end if;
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
        if (next.receipt).tenant is distinct from tenant then
            tenant := (next.receipt).tenant;
            over_cap := postroom.first_over_cap(receipts, tenant);
        end if;
        result := postroom.try_accept(next.receipt, (next.n >= over_cap) is true, compare);
        item := next.n;
        outcome := result.outcome;
        id := result.id;
        state := result.state;
        problem := result.problem;
        return next;
    end loop;
    perform set_config('lock_timeout', lock_timeout, true);
end $$;

-- Like `accept_batch`, but a lock fails only the tenant that met it. None of that tenant's items is stored, and each
-- has the outcome busy.
create or replace function postroom.accept_promptly(receipts postroom.new_receipt[], max_wait interval, compare boolean)
returns table (item integer, outcome text, id uuid, state text, problem text)
language plpgsql as $$
declare
    part record;
begin
    begin
        return query select b.item, b.outcome, b.id, b.state, b.problem from postroom.accept_batch(receipts, max_wait, compare) b;
        return;
    exception when lock_not_available or deadlock_detected then
        null;
    end;

    for part in
        select array_agg(r order by n) as receipts, array_agg(n order by n) as items, count(*) over () as tenants
        from (select unnest(receipts), generate_series(1, cardinality(receipts))) numbered (r, n)
        group by (r).tenant collate "C"
        order by (r).tenant collate "C"
    loop
        if part.tenants > 1 then
            begin
                return query
                    select part.items[b.item], b.outcome, b.id, b.state, b.problem
                    from postroom.accept_batch(part.receipts, '2 ms', compare) b;
                continue;
            exception when lock_not_available or deadlock_detected then
                null;
            end;
        end if;
        return query select unnest(part.items), 'busy', null::uuid, null, null;
    end loop;
end $$;

grant execute on function postroom.accept_batch, postroom.accept_promptly to postroom_app;
