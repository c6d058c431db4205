-- Carrying out a run's released items, one tenant at a time.

-- What a run wants done in the context's tenant: nothing, unless it is running and its starter still holds the
-- grant. The lock keeps both true until the transaction ends. A run that another worker has locked is left to it.
create or replace function postroom.run_orders(id uuid) returns table (action text, actor text, channel text, reason text, target text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return query
    select r.action, r.actor, r.channel, r.reason, r.target
    from postroom.run r
    where r.id = run_orders.id and r.state = 'running' and postroom.current_tenant() = any (r.tenants)
      and (r.credential is null or postroom.may_operate(r.credential, postroom.current_tenant()))
    for update skip locked;
end $$;

-- Locks an item's message if the run may still act on it. Otherwise every field is null.
-- Each attempt gives a live message a new version, so for one of those only an operator's action counts as a change.
create or replace function postroom.lock_item(id uuid, version bigint, live boolean) returns postroom.status
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    current bigint;
    seen postroom.status;
begin
    if not live then
        return postroom.lock_version(id, version);
    end if;
    -- A worker can move it between the read and the lock.
    while seen.id is null loop
        select s.version into current from postroom.status s where s.id = lock_item.id;
        exit when not found or postroom.corrected_as(id) is not null;
        seen := postroom.lock_version(id, current);
    end loop;
    if exists (select from postroom.audit a where a.subject = lock_item.id and a.version_after > greatest(a.version_before, lock_item.version)) then
        return null;
    end if;
    return seen;
end $$;

-- Acts on some of the context tenant's released items, through the same functions as a single action. Returns
-- whether to call it again at once. Other tenants wait for the run's row meanwhile, so it is brief, and gives
-- way to any lock.
create or replace function postroom.act_on_run(run uuid) returns boolean
language plpgsql
set search_path = pg_catalog, pg_temp set plan_cache_mode = auto set enable_seqscan = off set jit = off set lock_timeout = '20ms' as $$
declare
    -- Each item is a subtransaction, and more than 64 of those slow down every snapshot in the database.
    batch constant integer := 50;
    deadline constant timestamptz := clock_timestamp() + interval '100 milliseconds';
    done integer := 0;
    orders record;
    item record;
    seen postroom.status;
begin
    select o.action, o.actor, o.channel, o.reason, o.target into orders from postroom.run_orders(run) o;
    if not found then
        return false;
    end if;
    perform set_config('postroom.actor', orders.actor, true), set_config('postroom.channel', orders.channel, true);

    for item in
        select i.id, i.version, i.live, i.status, i.result from postroom.run_item i
        where i.run = act_on_run.run and i.status = 'released'
        order by i.rank
        limit batch
    loop
        begin
            seen := postroom.lock_item(item.id, item.version, item.live);
            item.version := seen.version;
            item.status := 'started';
            if seen.id is null or seen.purged then
                item.status := 'changed';
            elsif item.live and seen.state = 'COMPLETED' then
                item.status := case when orders.action = 'requeue' then 'completed' else 'changed' end;
            elsif seen.state = 'PROCESSING' then
                -- A discard waits for this attempt to end. For a requeue, it is the attempt that counts.
                continue when orders.action = 'discard';
                item.version := seen.version - 1;
            elsif orders.action = 'requeue' then
                perform postroom.requeue(item.id, item.version, orders.reason, run);
            elsif orders.action = 'replay' then
                item.result := (postroom.replay(item.id, item.version, run || '/' || item.id, orders.reason, orders.target, run)).id;
            else
                perform postroom.discard(item.id, item.version, orders.reason, run);
                item.status := 'completed';
            end if;
            update postroom.run_item i
            set status = item.status, result = item.result, acted_on = item.version
            where (i.run, i.id) = (act_on_run.run, item.id);
        exception when lock_not_available then
            -- The tenant's later items wait too, since they may have the same ordering key.
            update postroom.run_part p set locked_until = clock_timestamp() + interval '1 second' where p.run = act_on_run.run;
            return false;
        end;
        done := done + 1;
        if clock_timestamp() > deadline then
            return true;
        end if;
    end loop;
    return done = batch;
end $$;

grant execute on function postroom.run_orders, postroom.lock_item, postroom.act_on_run to postroom_console;
