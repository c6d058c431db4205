-- The log of attempts, and what an answer says about its endpoint. Call each function before the attempt's lease ends,
-- in the transaction that ends it.

create or replace function postroom.record_successes(ids uuid[], leases uuid[], durations integer[], statuses integer[], bodies bytea[])
returns void
language plpgsql security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off set enable_seqscan = off as $$
declare
    recovered record;
begin
    perform postroom.require_leases(ids, leases);
    for recovered in
        with logged as (
            insert into postroom.answer as a (tenant, id, version, number, duration_ms, status, endpoint, body)
            select w.tenant, m.id, w.version, w.failures + 1, m.duration, m.status, w.endpoint, m.body
            from unnest(ids, leases, durations, statuses, bodies) m (id, lease, duration, status, body)
            cross join lateral (
                select w.tenant, w.version, w.failures, w.endpoint from postroom.work w where w.id = m.id and w.lease = m.lease limit 1
            ) w
            on conflict do nothing
            returning a.tenant, a.endpoint
        )
        select p.tenant, p.id
        from (select distinct l.tenant, l.endpoint from logged l where l.endpoint is not null) l
        -- Other tenants' deliveries share this commit, so it waits for no lock. The next success makes up for it.
        cross join lateral (
            select p.tenant, p.id from postroom.endpoint p
            where (p.tenant, p.id) = (l.tenant, l.endpoint) and p.failing_since is not null
            for update skip locked
        ) p
    loop
        update postroom.endpoint p set failing_since = null, failed_at = null, failed = '{}', probe_at = null
        where (p.tenant, p.id) = (recovered.tenant, recovered.id);
    end loop;
end $$;

-- An endpoint is probed once five different deliveries have failed with no success between them. One event that it
-- keeps rejecting does not show that it is down.
create or replace function postroom.record_failure(
    id uuid, lease uuid, duration_ms integer, status integer, no_answer text, body bytea,
    first_backoff interval, max_backoff interval, disable_after interval
) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
declare
    now constant timestamptz := clock_timestamp();
    w record;
    p record;
    why text;
begin
    perform postroom.require_leases(array[id], array[lease]);
    select held.tenant, held.version, held.failures, held.endpoint into w
    from postroom.work held
    where held.id = record_failure.id and held.lease = record_failure.lease
    for update;
    if not found then
        return;
    end if;
    insert into postroom.answer (tenant, id, version, number, duration_ms, status, endpoint, no_answer, body)
    values (w.tenant, id, w.version, w.failures + 1, duration_ms, status, w.endpoint, no_answer, body)
    on conflict do nothing;

    select e.destination, e.version, e.failing_since, e.failed_at, e.failed, e.probe_at, e.disabled_at into p
    from postroom.endpoint e
    where (e.tenant, e.id) = (w.tenant, w.endpoint) and e.removed_at is null
    for update;
    if not found then
        return;
    end if;

    -- Days in which nothing was tried do not count as days of failure. A receiver can ask for one day at most.
    if p.failed_at is null or p.failed_at < now - greatest(2 * max_backoff, interval '2 days') then
        p.failing_since := now;
    end if;
    if cardinality(p.failed) < 5 and id <> all (p.failed) then
        p.failed := p.failed || id;
    end if;
    if cardinality(p.failed) = 5 then
        -- By the length of the outage, and not the count of failures, of which a short one can cause hundreds.
        p.probe_at := now + greatest(first_backoff, least((now - p.failing_since) / 2, max_backoff, interval '1 minute'));
    end if;
    update postroom.endpoint e
    set failing_since = p.failing_since, failed_at = now, failed = p.failed, probe_at = p.probe_at
    where (e.tenant, e.id) = (w.tenant, w.endpoint);

    why := case when status = 410 then 'gone' when p.failing_since <= now - disable_after then 'failing' end;
    if why is not null and p.disabled_at is null then
        update postroom.endpoint e set disabled_at = now, disabled_why = why, version = e.version + 1
        where (e.tenant, e.id) = (w.tenant, w.endpoint);
        insert into postroom.audit (tenant, actor, action, subject, kind, queue, version_before, version_after, reason)
        values (
            w.tenant, 'postroom', 'disable_endpoint', w.endpoint, 'event', p.destination, p.version, p.version + 1,
            case why when 'gone' then 'it answered 410 Gone' else to_char(p.failing_since at time zone 'UTC', '"it has failed since "YYYY-MM-DD HH24:MI" UTC"') end
        );
    end if;
end $$;

grant execute on function postroom.record_successes, postroom.record_failure to postroom_worker;
