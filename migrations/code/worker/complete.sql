-- The two ends of a handler's transaction. Both match the lease's token, and raise if it is gone:
-- a worker that stalled must not be able to commit, even if it ignores results.

create or replace function postroom.lease_lost() returns void
language sql
return postroom.refuse('lease_lost', 'the lease on this message is lost; roll back, and leave it to its next attempt');

-- Sets the message's tenant, and makes it the cause of whatever the transaction emits or accepts.
-- The time-out frees the locks of a worker that stalls or loses its network, unless the caller has one of its own.
create or replace function postroom.start(id uuid, lease uuid) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
begin
    if not postroom.holds_role('postroom_app') then
        perform postroom.require_leases(array[id], array[lease]);
    end if;
    perform set_config('postroom.tenant', w.tenant, true), set_config('postroom.handling', w.id::text, true),
            case when current_setting('idle_in_transaction_session_timeout') = '0' then set_config(
                'idle_in_transaction_session_timeout',
                ceil(extract(epoch from greatest(w.leased_until - w.changed_at, '10 seconds')) * 1000)::text, true
            ) end
    from postroom.work w
    where w.id = start.id and w.lease = start.lease;
    if not found then
        perform postroom.lease_lost();
    end if;
end $$;

-- All or none. Their handling began with their lease, or with this transaction if it is the handler's, and they share
-- its time equally. A relay knows better, and sets `postroom.took` to the seconds that each took.
create or replace function postroom.complete_all(ids uuid[], leases uuid[]) returns void
language plpgsql security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set plan_cache_mode = force_generic_plan as $$
declare
    now constant timestamptz := clock_timestamp();
    began constant timestamptz := case when postroom.setting('handling') is not null then transaction_timestamp() end;
    reported constant real[] := postroom.setting('took');
    done record;
    key text[];
begin
    if not postroom.holds_role('postroom_app') then
        perform postroom.require_leases(ids, leases);
    end if;
    with finished as (
        delete from postroom.work w
        where w.id = any (ids) and w.lease = leases[array_position(ids, w.id)]
        returning w.id, w.version, w.failures, w.tenant, w.kind, w.queue, w.ordering_key,
                  postroom.seconds_between(coalesce(w.first_due_at, w.due_at), now) as since_due,
                  coalesce(
                      reported[array_position(ids, w.id)], postroom.seconds_between(greatest(w.changed_at, began), now) / cardinality(ids)
                  ) as took,
                  case when w.failing_since is not null then w end as failed
    ), ended as (
        insert into postroom.outcome (id, version, ended_at, attempts, tenant, kind, queue, state)
        select f.id, f.version + 1, clock_timestamp(), f.failures + 1, f.tenant, f.kind, f.queue, 'COMPLETED'
        from finished f
    ), counted as (
        insert into postroom.delta (tenant, kind, queue, processing, completed, waited, took)
        select f.tenant, f.kind, f.queue, -count(*), count(*), array_agg((f.since_due - f.took)::real), array_agg(f.took::real)
        from finished f
        group by f.tenant, f.kind, f.queue
    )
    select count(*), array_agg(array[f.tenant, f.kind, f.queue, f.ordering_key]) filter (where f.ordering_key is not null) as keys,
           array_agg(f.failed) filter (where (f.failed).id is not null) as failed
    into done
    from finished f;

    if done.count is distinct from cardinality(ids) then
        perform postroom.lease_lost();
    end if;
    if done.failed is not null then
        perform postroom.count_recoveries(done.failed);
    end if;
    if done.keys is not null then
        foreach key slice 1 in array done.keys loop
            perform postroom.pass_key(key[1], key[2], key[3], key[4]);
        end loop;
    end if;
end $$;

create or replace function postroom.complete(id uuid, lease uuid) returns void
language sql
return postroom.complete_all(array[id], array[lease]);

-- `complete_all` cut down to the one message that the context names, for the library's every commit.
-- That sends it unprepared, together with the COMMIT, and a CALL needs no planning.
create or replace procedure postroom.complete_handled(lease uuid)
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
declare
    handled constant uuid := postroom.setting('handling')::uuid;
    done record;
begin
    delete from postroom.work w
    where w.id = handled and w.lease = complete_handled.lease
    returning w.version, w.failures, w.tenant, w.kind, w.queue, w.ordering_key, w.first_due_at, w.due_at,
              case when w.failing_since is not null then array[w] end as failed into done;
    if not found then
        perform postroom.lease_lost();
    elsif not postroom.holds_role('postroom_app') then
        perform postroom.require_queue(done.kind, done.queue);
    end if;

    insert into postroom.outcome (id, version, ended_at, attempts, tenant, kind, queue, state)
    values (handled, done.version + 1, clock_timestamp(), done.failures + 1, done.tenant, done.kind, done.queue, 'COMPLETED');
    insert into postroom.delta (tenant, kind, queue, processing, completed, waited, took)
    values (
        done.tenant, done.kind, done.queue, -1, 1,
        array[postroom.seconds_between(coalesce(done.first_due_at, done.due_at), now())::real],
        array[postroom.seconds_between(now(), clock_timestamp())::real]
    );
    if done.failed is not null then
        perform postroom.count_recoveries(done.failed);
    end if;
    if done.ordering_key is not null then
        perform postroom.pass_key(done.tenant, done.kind, done.queue, done.ordering_key);
    end if;
end $$;

grant execute on routine postroom.start, postroom.complete_all, postroom.complete, postroom.complete_handled
to postroom_app, postroom_worker;
