-- Leasing messages. Fairness comes from choosing the tenant first, and then its oldest messages.
-- The planner settings pin each function to its index: a plan cached while the table was empty would
-- otherwise stay a scan.

-- Leases rows that the caller has locked, in the order given, until `max_bytes` are reached.
create or replace function postroom.lease(ids uuid[], worker text, duration interval, max_bytes bigint)
returns setof postroom.message
language plpgsql as $$
declare
    now constant timestamptz := clock_timestamp();
    token constant uuid := gen_random_uuid();
begin
    return query
    with picked as materialized (
        select *
        from (
            select i.n, w.id, w.tenant, w.kind, w.queue, w.state, w.failures, w.due_at,
                   sum(w.size) over (order by i.n) - w.size as bytes_before
            from unnest(ids) with ordinality i (id, n)
            cross join lateral (select * from postroom.work w where w.id = i.id limit 1) w
        ) sized
        where sized.bytes_before < max_bytes
    ), leased as (
        update postroom.work w
        set state = 'PROCESSING', version = w.version + 1, changed_at = now,
            lease = token, leased_until = now + duration, worker = lease.worker
        where w.id = any (array(select p.id from picked p))
    ), counted as (
        insert into postroom.delta (tenant, kind, queue, pending, retryable, processing)
        select p.tenant, p.kind, p.queue,
               -count(*) filter (where p.state = 'PENDING'), -count(*) filter (where p.state = 'RETRYABLE'), count(*)
        from picked p
        group by p.tenant, p.kind, p.queue
    )
    select p.id, p.tenant, p.queue, nullif(e.source, ''), e.message_id, e.event_type, e.schema_version,
           p.failures + 1, coalesce(e.body, (select b.body from postroom.payload b where b.id = p.id)), e.content_type,
           e.aggregate_type, e.aggregate_id, e.ordering_key, e.correlation_id, e.causation_id,
           e.traceparent, e.tracestate, e.headers, e.replay_of, e.created_at, p.due_at, token
    -- Sorted before the bodies join, so that they are not sorted too.
    from (select * from picked order by n) p
    cross join lateral (select * from postroom.envelope e where e.id = p.id limit 1) e
    order by p.n;
end $$;

-- Leases up to `shares[i]` messages of `tenants[i]`, one of each tenant in turn. A mark says that the
-- tenant has nothing due before it, which skips the dead index entries that an old snapshot keeps.
create or replace function postroom.lease_shares(
    kind text, queue text, tenants text[], marks timestamptz[], shares integer[], total integer,
    worker text, duration interval, max_bytes bigint
) returns setof postroom.message
language plpgsql security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    ids uuid[];
begin
    select array_agg(picked.id order by picked.rank, picked.turn) into ids
    from (
        select oldest.id, oldest.rank, t.turn
        from unnest(tenants, marks, shares) with ordinality t (tenant, mark, share, turn)
        cross join lateral unnest(postroom.lock_oldest(kind, queue, t.tenant, t.mark, t.share)) with ordinality oldest (id, rank)
    ) picked;

    if ids is not null then
        return query select * from postroom.lease(ids[:total], worker, duration, max_bytes);
    end if;
end $$;

create or replace function postroom.lock_oldest(kind text, queue text, tenant text, mark timestamptz, share integer) returns uuid[]
language plpgsql set enable_sort = off set enable_incremental_sort = off as $$
declare
    now constant timestamptz := clock_timestamp();
begin
    return array(
        select c.id
        from postroom.claimable c
        where (c.queue, c.kind, c.tenant) = (lock_oldest.queue, lock_oldest.kind, lock_oldest.tenant)
          and c.due_at between coalesce(mark, '-infinity') and now
          and not exists (select from postroom.pauses_on(lock_oldest.tenant, lock_oldest.kind, lock_oldest.queue))
        order by c.due_at, c.id
        limit share
        for update skip locked
    );
end $$;

-- A suspect was held by a worker that died, and may be what killed it. Suspects are leased one at a
-- time, so that the next crash points at one message and the others are cleared.
create or replace function postroom.lease_suspect(kind text, queue text, worker text, duration interval)
returns setof postroom.message
language plpgsql security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    ids constant uuid[] := array(
        select w.id
        from postroom.work w
        where (w.queue, w.kind) = (lease_suspect.queue, lease_suspect.kind)
          and w.state <> 'PROCESSING' and w.crashes > 0
          and not exists (select from postroom.pauses_on(w.tenant, w.kind, w.queue))
        order by w.due_at
        limit 1
        for update skip locked
    );
begin
    if ids <> '{}' then
        return query select * from postroom.lease(ids, worker, duration, 1);
    end if;
end $$;

grant execute on function postroom.lease_shares, postroom.lease_suspect to postroom_worker;
