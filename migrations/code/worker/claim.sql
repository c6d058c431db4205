-- `claim` is the whole dispatcher in one call, for workers that keep no state of their own.

-- Up to `wanted` tenants with something due, from `after` onwards and round again, within a bounded
-- scan. `reached` is where the scan ended.
create or replace function postroom.next_tenants(kind text, queue text, after text, wanted integer, out tenants text[], out reached text)
language plpgsql as $$
declare
    wrapped boolean := after = '';
    stride constant integer := greatest(wanted, 16);
    has_limits constant boolean := exists (
        select from postroom.claim_limit l where (l.queue, l.kind) = (next_tenants.queue, next_tenants.kind)
    );
    visited integer := 0;
    step record;
    stepped integer;
begin
    tenants := '{}';
    reached := after;
    while visited < 1000 loop
        stepped := 0;
        for step in select s.tenant, s.due_at from postroom.scan_tenants(kind, queue, reached, stride) s loop
            if step.tenant = any (tenants) then
                return;
            end if;
            stepped := stepped + 1;
            reached := step.tenant;
            if step.due_at is not null and (not has_limits or (postroom.limit_room(step.tenant, kind, queue, null)).room is distinct from 0) then
                tenants := tenants || step.tenant;
                if cardinality(tenants) = wanted then
                    return;
                end if;
            end if;
        end loop;
        visited := visited + stepped;
        if stepped < stride then
            exit when wrapped;
            wrapped := true;
            reached := '';
        end if;
    end loop;
end $$;

create or replace function postroom.claim(
    queue     text,
    max_count integer default 1,
    lease     interval default '30 seconds',
    worker    text default null,
    max_bytes bigint default 16777216,
    kind      text default 'receipt'
) returns setof postroom.message
language plpgsql security definer
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    -- Claims never wait for each other: one of those that overlap does the bookkeeping.
    keeps_books constant boolean := pg_try_advisory_xact_lock(hashtextextended('postroom.claim ' || kind || queue, 0));
    registered record;
    heartbeat boolean := false;
    scan record;
    chosen text[];
    leased record;
begin
    perform postroom.check_input(coalesce(
        case when kind is null or kind not in ('receipt', 'event') then 'kind must be receipt or event' end,
        postroom.name_problem('queue', queue),
        case when kind = 'event' and postroom.has_endpoints(queue) then 'queue has customers'' endpoints, which only its own relay can serve' end,
        case when (max_count between 1 and 1000) is not true then 'max_count must be between 1 and 1000' end,
        case when (lease between '1 millisecond' and '7 days') is not true then 'lease must be between 1 millisecond and 7 days' end,
        case when (max_bytes > 0) is not true then 'max_bytes must be 1 or more' end
    ));
    perform postroom.require_queue(kind, queue);
    worker := coalesce(worker, session_user);

    if keeps_books then
        select w.build, w.handles, w.seen_at into registered
        from postroom.worker w
        where (w.kind, w.queue, w.name) = (claim.kind, claim.queue, claim.worker);
        heartbeat := not found or registered.seen_at < clock_timestamp() - interval '5 seconds';
        if heartbeat then
            perform postroom.register(queue, worker, registered.build, registered.handles, kind);
            -- With only SQL workers, nothing else would keep the deltas from piling up.
            begin
                perform postroom.fold_counts(50000);
            exception when serialization_failure then
                null;
            end;
        end if;
    end if;
    perform postroom.expire_leases(), postroom.fill_vacancies(newest_only => not heartbeat);

    -- A suspect is returned with no other message, so that a crash does not involve a whole batch again.
    for leased in select postroom.lease_suspect(kind, queue, null, worker, lease) as message loop
        return next leased.message;
        return;
    end loop;

    -- Looks at a few more tenants than it needs, and takes those with the fewest messages in hand, so
    -- that a tenant with slow handlers does not come to hold every worker.
    scan := postroom.next_tenants(
        kind, queue,
        coalesce((select t.after from postroom.turn t where (t.kind, t.queue) = (claim.kind, claim.queue)), ''),
        max_count + 4
    );
    chosen := array(
        select t.tenant
        from unnest(scan.tenants) with ordinality t (tenant, n)
        order by (
            select count(*) from postroom.work w
            where (w.tenant, w.kind, w.queue, w.state) = (t.tenant, claim.kind, claim.queue, 'PROCESSING') and w.queue <> ''
        ), t.n
        limit max_count
    );

    if keeps_books and scan.reached <> '' then
        insert into postroom.turn (kind, queue, after)
        values (kind, queue, coalesce(
            (select t.tenant from unnest(scan.tenants) with ordinality t (tenant, n) where t.tenant = any (chosen) order by t.n desc limit 1),
            scan.reached
        ))
        on conflict on constraint turn_pkey do update set after = excluded.after where turn.after <> excluded.after;
    end if;

    -- The scan met only tenants whose messages are for later. Ask the other index.
    if chosen = '{}' then
        chosen := array(
            select n.tenant from postroom.newly_due(kind, queue, '100 years') n
            where (postroom.limit_room(n.tenant, kind, queue, null)).room is distinct from 0
            order by n.due_at
            limit max_count
        );
    end if;
    if chosen = '{}' then
        return;
    end if;

    for leased in
        select postroom.lease_batches(
            kind, queue, chosen, '{}',
            -- Twice an even part, to make up for tenants that have less.
            array_fill(least(max_count - cardinality(chosen) + 1, 2 * max_count / cardinality(chosen)), array[cardinality(chosen)]),
            max_count, worker, lease, max_bytes
        ) as message
    loop
        return next leased.message;
    end loop;
end $$;

grant execute on function postroom.claim to postroom_worker;
