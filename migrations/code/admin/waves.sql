-- How a run advances: a sample, then waves that double, each judged by its first attempts before the
-- next is released. All of its state is in rows, so any worker can take the next step.

-- Brings started items up to date with their messages.
create or replace function postroom.watch_items(r postroom.run) returns void
language plpgsql as $$
begin
    update postroom.run_item i
    set status = now.status, failed = now.failed
    from (
        select watched.id, tried.failed,
               case
                   when s.state is null or s.state = 'DISCARDED' then 'changed'
                   when s.state = 'COMPLETED' then 'completed'
                   when s.state = 'DEAD' then 'dead_again'
                   -- One that is parked behind a DEAD head gets no first attempt to wait for.
                   when tried.failed or (s.parked and exists (
                       select from postroom.summary m where m.id = s.id and m.waiting ->> 'state' = 'DEAD'
                   )) then 'retrying'
                   else watched.status
               end as status
        from postroom.run_item watched
        left join lateral (select * from postroom.status s where s.id = coalesce(watched.result, watched.id) limit 1) s on true
        cross join lateral (
            select exists (
                select from postroom.attempt a
                where a.id = s.id and a.version > case when watched.result is null then watched.version else 0 end
                  and (not a.crashed or s.state = 'DEAD')
            ) as failed
        ) tried
        where watched.run = r.id and watched.status in ('started', 'retrying')
    ) now
    where i.run = r.id and i.id = now.id and (i.status, i.failed) <> (now.status, now.failed);
end $$;

create or replace function postroom.stop_run(id uuid, why text) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    r postroom.run;
begin
    update postroom.run stopped
    set state = 'stopped', stop_reason = why, changed_at = clock_timestamp()
    where stopped.id = stop_run.id and stopped.state = 'running'
    returning * into r;
    if found then
        perform set_config('postroom.actor', 'postroom', true), set_config('postroom.channel', r.channel, true);
        perform postroom.note_run(r, 'stop_run', why);
    end if;
end $$;

create or replace function postroom.advance_run(r postroom.run) returns void
language plpgsql as $$
declare
    last record;
    more constant boolean := exists (select from postroom.run_item i where i.run = r.id and i.status = 'waiting');
begin
    if not postroom.may_run(r, r.credential) then
        perform postroom.stop_run(r.id, format('%s no longer holds the grants that this run needs', r.actor));
        return;
    end if;

    select count(*) filter (where i.status in ('released', 'started')) as open,
           count(*) filter (where i.status <> 'changed') as tried,
           count(*) filter (where i.failed) as failed
    into last
    from postroom.run_item i
    where i.run = r.id and i.wave = r.wave;

    if last.open > 0 then
        return;
    elsif more and r.wave_size is not null and last.failed * 5 > last.tried then
        perform postroom.stop_run(r.id, format('%s of the last %s failed again, most often with: %s', last.failed, last.tried, (
            select mode() within group (order by a.cause)
            from postroom.run_item i
            cross join lateral (
                select a.cause from postroom.attempt a where a.id = coalesce(i.result, i.id) order by a.version desc limit 1
            ) a
            where i.run = r.id and i.wave = r.wave and i.failed
        )));
    elsif more then
        -- A wave of at most 500 is all that live traffic ever has to queue behind. One in which every
        -- message had changed proved nothing, so the next is no larger.
        r.wave_size := case
            when r.wave_size is null then least(20, ceil(r.frozen / 10.0))
            when last.tried = 0 then r.wave_size
            else least(r.wave_size * 2, 500)
        end;
        update postroom.run_item i
        set status = 'released', wave = r.wave + 1
        where i.run = r.id and i.id = any (array(
            select next.id from postroom.run_item next
            where next.run = r.id and next.status = 'waiting'
            order by next.rank, next.id
            limit r.wave_size
        ));
        update postroom.run set wave = r.wave + 1, wave_size = r.wave_size, changed_at = clock_timestamp() where id = r.id;
    else
        update postroom.run set state = 'finished', changed_at = clock_timestamp() where id = r.id;
    end if;
end $$;

-- One step for every run that needs one. Returns a row per running run and tenant with items to act
-- on; the tenant is null for a run that is waiting on its wave.
create or replace function postroom.advance_runs() returns table (run uuid, tenant text)
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    r postroom.run;
begin
    for r in select * from postroom.run where watched for update skip locked loop
        perform postroom.watch_items(r);
        if r.state = 'running' then
            perform postroom.advance_run(r);
            return query
                select distinct r.id, i.tenant
                from (values (1)) always
                left join postroom.run_item i on i.run = r.id and i.status = 'released';
        elsif not exists (select from postroom.run_item i where i.run = r.id and i.status in ('started', 'retrying')) then
            update postroom.run set watched = false where id = r.id;
        end if;
    end loop;

    -- A preview that nobody confirmed within a day is out of date.
    perform postroom.drop_run((
        select draft.id from postroom.run draft
        where draft.state = 'draft' and draft.created_at < now() - interval '1 day'
        limit 1
        for update skip locked
    ));
end $$;

grant execute on function postroom.advance_runs, postroom.stop_run to postroom_worker;

-- What a run wants done in the context's tenant: nothing, unless it is running and its starter still
-- holds the grant. The lock keeps both true until the transaction ends.
create or replace function postroom.run_orders(id uuid) returns table (action text, actor text, channel text, reason text, target text)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    return query
    select r.action, r.actor, r.channel, r.reason, r.target
    from postroom.run r
    where r.id = run_orders.id and r.state = 'running' and postroom.current_tenant() = any (r.tenants)
      and (r.credential is null or postroom.may_operate(r.credential, postroom.current_tenant()))
    for update;
end $$;

-- Acts on the context tenant's released items, through the same functions as a single action.
create or replace function postroom.act_on_run(run uuid) returns void
language plpgsql set search_path = pg_catalog, pg_temp set plan_cache_mode = auto set enable_seqscan = off set jit = off as $$
declare
    orders record;
    item postroom.run_item;
    seen postroom.status;
begin
    select * into orders from postroom.run_orders(run);
    if not found then
        return;
    end if;
    perform set_config('postroom.actor', orders.actor, true), set_config('postroom.channel', orders.channel, true);

    for item in select * from postroom.run_item i where i.run = act_on_run.run and i.status = 'released' order by i.rank loop
        seen := postroom.lock_version(item.id, item.version);
        item.status := 'started';
        if seen.id is null or seen.purged then
            item.status := 'changed';
        elsif orders.action = 'requeue' then
            perform postroom.requeue(item.id, item.version, orders.reason, run);
        elsif orders.action = 'replay' then
            item.result := (postroom.replay(item.id, item.version, run || '/' || item.id, orders.reason, orders.target, run)).id;
        else
            perform postroom.discard(item.id, item.version, orders.reason, run);
            item.status := 'completed';
        end if;
        update postroom.run_item i set status = item.status, result = item.result where (i.run, i.id) = (item.run, item.id);
    end loop;
end $$;

grant execute on function postroom.run_orders, postroom.act_on_run to postroom_console;
