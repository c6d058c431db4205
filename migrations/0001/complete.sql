-- The two ends of a handler's transaction. Both match the lease's token, and raise if it is gone:
-- a worker that stalled must not be able to commit, even if it ignores results.

create function postroom.lease_lost() returns void
language sql
return postroom.refuse('lease_lost', 'the lease on this message is lost; roll back, and leave it to its next attempt');

-- Sets the message's tenant, and makes it the cause of whatever the transaction emits or accepts.
create function postroom.start(id uuid, lease uuid) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
begin
    perform set_config('postroom.tenant', w.tenant, true), set_config('postroom.handling', w.id::text, true)
    from postroom.work w
    where w.id = start.id and w.lease = start.lease;
    if not found then
        perform postroom.lease_lost();
    end if;
end $$;

create function postroom.complete(id uuid, lease uuid) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
declare
    done record;
begin
    with finished as (
        delete from postroom.work w
        where w.id = complete.id and w.lease = complete.lease
        returning w.id, w.version, w.failures, w.tenant, w.kind, w.queue, w.ordering_key
    ), ended as (
        insert into postroom.outcome (id, version, ended_at, attempts, tenant, kind, queue, state)
        select f.id, f.version + 1, clock_timestamp(), f.failures + 1, f.tenant, f.kind, f.queue, 'COMPLETED'
        from finished f
    ), counted as (
        insert into postroom.delta (tenant, kind, queue, processing, completed)
        select f.tenant, f.kind, f.queue, -1, 1
        from finished f
    )
    select f.tenant, f.kind, f.queue, f.ordering_key into done from finished f;

    if not found then
        perform postroom.lease_lost();
    elsif done.ordering_key is not null then
        perform postroom.pass_key(done.tenant, done.kind, done.queue, done.ordering_key);
    end if;
end $$;

-- `complete` for many messages, all or none, at a fraction of the cost for each.
create function postroom.complete_all(ids uuid[], leases uuid[]) returns void
language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set plan_cache_mode = force_generic_plan as $$
declare
    done record;
begin
    with finished as (
        delete from postroom.work w
        where w.id = any (ids) and w.lease = leases[array_position(ids, w.id)]
        returning w.id, w.version, w.failures, w.tenant, w.kind, w.queue, w.ordering_key
    ), ended as (
        insert into postroom.outcome (id, version, ended_at, attempts, tenant, kind, queue, state)
        select f.id, f.version + 1, clock_timestamp(), f.failures + 1, f.tenant, f.kind, f.queue, 'COMPLETED'
        from finished f
    ), counted as (
        insert into postroom.delta (tenant, kind, queue, processing, completed)
        select f.tenant, f.kind, f.queue, -count(*), count(*)
        from finished f
        group by f.tenant, f.kind, f.queue
    )
    select count(*),
           array_agg(row(f.tenant, f.kind, f.queue, f.ordering_key, f.id, 0, 0)::postroom.ordering)
               filter (where f.ordering_key is not null) as lines
    into done
    from finished f;

    if done.count is distinct from cardinality(ids) then
        perform postroom.lease_lost();
    elsif done.lines is not null then
        -- In the order in which a batch of new messages locks its keys.
        perform postroom.pass_key(o.tenant, o.kind, o.queue, o.key)
        from (select * from unnest(done.lines) line order by line.key, line.tenant) o;
    end if;
end $$;

grant execute on function postroom.start, postroom.complete, postroom.complete_all to postroom_app, postroom_worker;
