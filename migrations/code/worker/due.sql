-- Finding the tenants that have something due.

-- Steps through up to `steps` tenants with waiting messages, by name, at one index probe each.
-- `due_at` is the tenant's oldest due time, or null if it is paused or has nothing due yet.
create or replace function postroom.walk_tenants(kind text, queue text, after text, steps integer)
returns table (tenant text, due_at timestamptz)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_incremental_sort = off as $$
declare
    now constant timestamptz := clock_timestamp();
begin
    return query
    with recursive head (tenant, due_at, step) as (
        select after collate "C", null::timestamptz, 0
        union all
        select next.tenant, next.due_at, head.step + 1
        from head
        cross join lateral (
            select c.tenant, c.due_at
            from postroom.claimable c
            where (c.queue, c.kind) = (walk_tenants.queue, walk_tenants.kind) and c.tenant > head.tenant
            order by c.tenant, c.due_at
            limit 1
        ) next
        where head.step < steps
    )
    select head.tenant,
           case
               when head.due_at <= now and not exists (select from postroom.pauses_on(head.tenant, kind, queue))
               then head.due_at
           end
    from head
    where head.step > 0;
end $$;

-- The tenants of the newest messages that became due `within` this long. It costs the same however
-- many tenants wait, but misses late commits and bursts, so a full walk has to back it up.
create or replace function postroom.newly_due(kind text, queue text, within interval)
returns table (tenant text, due_at timestamptz)
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off as $$
declare
    now constant timestamptz := clock_timestamp();
begin
    return query
    select newest.tenant, min(newest.due_at)
    from (
        select c.tenant, c.due_at
        from postroom.claimable c
        where (c.queue, c.kind) = (newly_due.queue, newly_due.kind) and c.due_at between now - within and now
        order by c.due_at desc
        limit 1000
    ) newest
    group by newest.tenant;
end $$;

grant execute on function postroom.walk_tenants, postroom.newly_due to postroom_worker;
