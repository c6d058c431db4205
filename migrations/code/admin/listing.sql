-- Pages of messages, newest first, at a cost that does not grow with the tables.

-- The state is a range and not an equality so that only the *_by_state indexes give this order.
-- Otherwise the planner walks the primary key backwards, past every other tenant's rows.
-- A lower bound on the id cannot end such a scan, so `after` only spares the other conditions, and callers apply it too.
create or replace function postroom.newest_in(wanted jsonb, tenant text, queue text, state text, after uuid, before uuid, n integer)
returns setof uuid
language sql stable
begin atomic
    (
        select w.id from postroom.work w, postroom.if_labels_fit(wanted, w.id)
        where newest_in.state in ('PENDING', 'PROCESSING', 'RETRYABLE')
          and (w.tenant, w.kind, w.queue) = (newest_in.tenant, wanted ->> 'kind', newest_in.queue) and w.queue <> ''
          and w.state >= newest_in.state and (w.state, w.id) < (newest_in.state, before)
          and (not wanted ?| '{cause,source,event_type}' or w.id > after)
          and postroom.history_fits(wanted, w.failing_since is not null, w.changed_at, w.tenant, w.cause, w.public_cause)
        order by w.state desc, w.id desc
        limit n
    )
    union all
    (
        select o.id from postroom.outcome o, postroom.if_labels_fit(wanted, o.id)
        where newest_in.state in ('COMPLETED', 'DEAD', 'DISCARDED')
          and (o.tenant, o.kind, o.queue) = (newest_in.tenant, wanted ->> 'kind', newest_in.queue) and o.queue <> ''
          and o.state >= newest_in.state and (o.state, o.id) < (newest_in.state, before)
          and (not wanted ?| '{cause,source,event_type}' or o.id > after)
          and postroom.history_fits(wanted, newest_in.state = 'DEAD', o.ended_at, o.tenant, o.cause, o.public_cause)
        order by o.state desc, o.id desc
        limit n
    );
end;

-- One tenant's messages of the filter's event type or source, from the index of that.
create or replace function postroom.newest_labelled(wanted jsonb, tenant text, after uuid, before uuid, n integer)
returns setof uuid
language sql stable
begin atomic
    select e.id from postroom.envelope e, postroom.if_status_fits(wanted, e.id)
    where e.tenant = newest_labelled.tenant and e.id > after and e.id < before and e.size >= 0
      -- The kind, as the indexes have it.
      and case wanted ->> 'kind' when 'event' then e.source = '' else e.source > '' end
      and postroom.envelope_fits(
          wanted, e.kind, e.queue, e.source, e.event_type, e.ordering_key, e.correlation_id, e.aggregate_type, e.aggregate_id
      )
    order by e.id desc, e.size desc
    limit n;
end;

-- Whether an event type or a source leads to the filter's messages sooner than their queues and states do.
create or replace function postroom.labels_are_narrower(wanted jsonb, after uuid, before uuid) returns boolean
language plpgsql stable as $$
declare
    few constant integer := 10000;
    labels constant jsonb := wanted - '{state,failing,cause,changed_since,changed_until}'::text[];
begin
    if not wanted ?| '{source,event_type}' then
        return false;
    elsif not wanted ?| '{failing,cause,state}' then
        return true;
    elsif (select coalesce(sum(r.count), 0) from postroom.ranges(wanted) r) <= few then
        return false;
    elsif wanted ->> 'state' = 'COMPLETED' then
        return true;
    end if;
    return not exists (
        select from (select distinct r.tenant from postroom.ranges(wanted) r) t, postroom.newest_labelled(labels, t.tenant, after, before, few)
        offset few - 1
    );
end $$;

-- Across all tenants, most pages lie within the last thousand messages, or the last thousand DEAD ones.
-- Null if this one does not.
create or replace function postroom.newest_nearby(kind text, queue text, dead boolean, cause text, after uuid, before uuid, n integer)
returns uuid[]
language plpgsql stable as $$
begin
    return (
        with nearby as (
            (
                select e.id, e.kind, e.queue, null as cause from postroom.envelope e
                where not dead and e.id > after and e.id < before
                order by e.id desc
                limit 1000
            )
            union all
            (
                select o.id, o.kind, o.queue,
                       case when newest_nearby.cause is not null then postroom.shown_cause(o.tenant, o.cause, o.public_cause) end
                from postroom.outcome o
                where dead and o.state = 'DEAD' and o.id > after and o.id < before
                order by o.id desc
                limit 1000
            )
        )
        select case when count(*) = n or (select count(*) from nearby) < 1000 then coalesce(array_agg(id order by id desc), '{}') end
        from (
            select m.id from nearby m
            where m.kind = newest_nearby.kind and m.queue = coalesce(newest_nearby.queue, m.queue)
              and (newest_nearby.cause is null or m.cause = newest_nearby.cause)
            limit n
        ) page
    );
end $$;

-- Where a filter has to be tried on each message, the newest sixtieth or eighth of them often holds the page. These are
-- the lower bounds to try first, judged by the largest range.
create or replace function postroom.trial_floors(wanted jsonb, after uuid, before uuid, n integer) returns uuid[]
language plpgsql stable as $$
declare
    unfiltered constant jsonb := jsonb_build_object('kind', wanted -> 'kind');
begin
    if n is null or not wanted ?| '{cause,source,event_type}' then
        return '{}';
    end if;
    return array(
        select newest.id
        from (
            select r.tenant, r.queue, r.state, r.count, sum(r.count) over () as total from postroom.ranges(wanted) r
            order by r.count desc
            limit 1
        ) r
        cross join lateral (
            select id, row_number() over (order by id desc) as place
            from postroom.newest_in(unfiltered, r.tenant, r.queue, r.state, after, before, (r.count / 8 + 1)::integer) id
        ) newest
        where r.total > 10000 and newest.place in (r.count / 60 + 1, r.count / 8 + 1) and newest.id > after
        order by newest.id desc
    );
end $$;

-- The originals with a sender's id, and their replays.
create or replace function postroom.with_message_id(message_id text) returns setof uuid
language sql stable
begin atomic
    select member
    from postroom.envelope e, postroom.tree(e.id) member
    where e.message_id = with_message_id.message_id and e.replay_of is null;
end;

-- The newest `n` messages that fit a filter and lie between two ids. A null bound or `n` does not limit them.
-- The newest `n` of all lie in the `n` ranges with the newest heads, so only those are read further.
create or replace function postroom.newest(wanted jsonb, after uuid, before uuid, n integer) returns uuid[]
language plpgsql stable
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_custom_plan
set enable_bitmapscan = off set enable_incremental_sort = off as $$
declare
    dead constant boolean := coalesce(wanted ->> 'state' = 'DEAD', false);
    ids uuid[];
    floor uuid;
begin
    after := greatest(after, postroom.first_id(coalesce((wanted ->> 'since')::timestamptz, 'epoch')));
    before := coalesce(
        least(before, case when wanted ? 'until' then postroom.first_id((wanted ->> 'until')::timestamptz) end),
        'ffffffff-ffff-ffff-ffff-ffffffffffff'
    );
    wanted := wanted - '{since,until}'::text[];

    if wanted ? 'endpoint' then
        return array(
            select d.id
            from postroom.delivery d
            join postroom.envelope e on e.id = d.id, postroom.if_status_fits(wanted, e.id)
            where d.endpoint = (wanted ->> 'endpoint')::uuid and d.id > after and d.id < before
              and (not wanted ? 'message_id' or e.id = any (array(select postroom.with_message_id(wanted ->> 'message_id'))))
              and postroom.envelope_fits(
                  wanted, e.kind, e.queue, e.source, e.event_type, e.ordering_key, e.correlation_id, e.aggregate_type, e.aggregate_id
              )
            order by d.id desc
            limit n
        );
    elsif wanted ?| '{message_id,ordering_key,correlation_id,aggregate_id}' then
        return array(
            select e.id from postroom.envelope e, postroom.if_status_fits(wanted, e.id)
            where e.id > after and e.id < before
              and (not wanted ? 'message_id' or e.id = any (array(select postroom.with_message_id(wanted ->> 'message_id'))))
              and postroom.envelope_fits(
                  wanted, e.kind, e.queue, e.source, e.event_type, e.ordering_key, e.correlation_id, e.aggregate_type, e.aggregate_id
              )
            -- Otherwise, for a key that many messages have, the planner walks the primary key.
            order by case
                when wanted ? 'message_id' then null
                when wanted ? 'ordering_key' then e.ordering_key
                when wanted ? 'correlation_id' then e.correlation_id
                when wanted ? 'aggregate_id' then e.aggregate_id collate "C"
            end desc, e.id desc
            limit n
        );
    elsif postroom.labels_are_narrower(wanted, after, before) then
        return array(
            select id
            from (
                select t.tenant
                from (select distinct r.tenant from postroom.ranges(wanted) r) t
                cross join lateral postroom.newest_labelled(wanted, t.tenant, after, before, 1) head
                order by head desc
                limit n
            ) t
            cross join lateral postroom.newest_labelled(wanted, t.tenant, after, before, n) id
            order by id desc
            limit n
        );
    elsif postroom.all_tenants() and wanted - (case when dead then '{kind,queue,state,cause}' else '{kind,queue}' end)::text[] = '{}' then
        ids := postroom.newest_nearby(wanted ->> 'kind', wanted ->> 'queue', dead, wanted ->> 'cause', after, before, n);
    end if;
    if ids is not null then
        return ids;
    end if;

    foreach floor in array postroom.trial_floors(wanted, after, before, n) || after loop
        ids := array(
            select id
            from (
                select r.tenant, r.queue, r.state
                from postroom.ranges(wanted) r
                cross join lateral postroom.newest_in(wanted, r.tenant, r.queue, r.state, floor, before, 1) head
                where head > floor
                order by head desc
                limit n
            ) r
            cross join lateral postroom.newest_in(wanted, r.tenant, r.queue, r.state, floor, before, n) id
            where id > floor
            order by id desc
            limit n
        );
        exit when cardinality(ids) = n;
    end loop;
    return ids;
end $$;

-- The earliest death among the DEAD. Whatever died before the oldest of them was also stored before that.
create or replace function postroom.dead_since() returns timestamptz
language sql stable
begin atomic
    select (
        select min(o.ended_at) from postroom.outcome o
        where o.state = 'DEAD' and o.id between oldest.id and greatest(oldest.id, postroom.first_id(oldest.ended_at))
    )
    from (select id, ended_at from postroom.outcome where state = 'DEAD' order by id limit 1) oldest;
end;

grant execute on function
    postroom.newest_in, postroom.newest_labelled, postroom.labels_are_narrower, postroom.newest_nearby, postroom.trial_floors,
    postroom.with_message_id, postroom.newest, postroom.dead_since
to postroom_console, postroom_overview;
