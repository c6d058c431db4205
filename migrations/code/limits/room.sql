-- How many more messages a limit lets start. Each function is about a tenant's limit, or about the limit of one of its
-- endpoints if `endpoint` is given.

-- It has no row where there is no limit.
create or replace function postroom.limit_on(tenant text, kind text, queue text, endpoint uuid)
returns table (rate_count integer, rate_seconds integer, concurrency integer)
language sql stable
begin atomic
    select coalesce(own.rate_count, usual.rate_count), coalesce(own.rate_seconds, usual.rate_seconds),
           coalesce(own.concurrency, usual.concurrency)
    from (select) one
    left join postroom.claim_limit own
        on (own.tenant, own.kind, own.queue) = (limit_on.tenant, limit_on.kind, limit_on.queue)
       and own.endpoint is not distinct from limit_on.endpoint
    left join postroom.claim_limit usual
        on usual.tenant is null and (usual.kind, usual.queue) = (limit_on.kind, limit_on.queue) and limit_on.endpoint is null
    where own.id is not null or usual.id is not null;
end;

-- `room` is null where there is no limit. A rate allows one start for each `step` since `spent_until`.
-- Time that is not used is lost after a tenth of a second, so that a burst is spread out. While a backlog waits it is
-- kept for a second more, so that a worker which polls once a second still reaches the rate.
create or replace function postroom.limit_room(
    tenant text, kind text, queue text, endpoint uuid,
    out room integer, out spent_until timestamptz, out step double precision, out held_at timestamptz
) language plpgsql stable as $$
declare
    now constant timestamptz := clock_timestamp();
    l record;
begin
    select o.rate_seconds::float8 / o.rate_count as step, o.concurrency, u.spent_until, u.backlogged, u.held_at into l
    from postroom.limit_on(tenant, kind, queue, endpoint) o
    left join postroom.limit_use u
        on (u.tenant, u.kind, u.queue) = (limit_room.tenant, limit_room.kind, limit_room.queue)
       and u.endpoint is not distinct from limit_room.endpoint;

    step := l.step;
    held_at := l.held_at;
    if step is not null then
        spent_until := greatest(l.spent_until, now - make_interval(secs => step + case when l.backlogged then 1.1 else 0.1 end));
        room := greatest(floor(extract(epoch from now - spent_until) / step), 0);
    end if;
    if l.concurrency is not null then
        room := least(room, greatest(l.concurrency - (
            select count(*) from postroom.work w
            where (w.tenant, w.kind, w.queue, w.state) = (limit_room.tenant, limit_room.kind, limit_room.queue, 'PROCESSING')
              and w.queue <> '' and (limit_room.endpoint is null or w.endpoint = limit_room.endpoint)
        ), 0));
    end if;
end $$;

-- Why a due message waits, if its endpoint's limit or its tenant's holds it back now or did so a moment ago.
create or replace function postroom.waits_for_limit(tenant text, kind text, queue text, endpoint uuid) returns jsonb
language sql stable
begin atomic
    select jsonb_build_object(
        'why', 'limited', 'concurrency', o.concurrency,
        'rate', o.rate_count::text || case o.rate_seconds when 1 then '/s' when 60 then '/m' else '/h' end
    )
    from (select waits_for_limit.endpoint union select null) scope (id), postroom.limit_on(tenant, kind, queue, scope.id) o
    where (select r.room = 0 or r.held_at > now() - interval '2 seconds' from postroom.limit_room(tenant, kind, queue, scope.id) r)
    order by scope.id
    limit 1;
end;

grant execute on function postroom.limit_on, postroom.limit_room, postroom.waits_for_limit to postroom_console, postroom_overview;
