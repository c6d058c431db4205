-- Pages of messages, newest first, at a cost that does not grow with the tables.

-- The state is a range and not an equality so that only the *_by_state indexes give this order.
-- Otherwise the planner walks the primary key backwards, past every other tenant's rows.
create or replace function postroom.newest_in(tenant text, kind text, queue text, state text, cause text, before uuid, n integer)
returns setof uuid
language sql stable
begin atomic
    (
        select w.id from postroom.work w
        where newest_in.state in ('PENDING', 'PROCESSING', 'RETRYABLE') and newest_in.cause is null
          and (w.tenant, w.kind, w.queue) = (newest_in.tenant, newest_in.kind, newest_in.queue) and w.queue <> ''
          and w.state >= newest_in.state and (w.state, w.id) < (newest_in.state, before)
        order by w.state desc, w.id desc
        limit n
    )
    union all
    (
        select o.id from postroom.outcome o
        where newest_in.state in ('COMPLETED', 'DEAD', 'DISCARDED')
          and (o.tenant, o.kind, o.queue) = (newest_in.tenant, newest_in.kind, newest_in.queue) and o.queue <> ''
          and o.state >= newest_in.state and (o.state, o.id) < (newest_in.state, before)
          and (newest_in.cause is null or postroom.shown_cause(o.tenant, o.cause, o.public_cause) = newest_in.cause)
        order by o.state desc, o.id desc
        limit n
    );
end;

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

-- The counts say which (tenant, queue, state) ranges exist. The newest `n` messages of all lie in the
-- `n` ranges with the newest heads, so only those are read further. Null filters match everything.
create or replace function postroom.newest(kind text, queue text, state text, cause text, after uuid, before uuid, n integer)
returns uuid[]
language plpgsql stable set search_path = pg_catalog, pg_temp set enable_bitmapscan = off as $$
declare
    ids uuid[];
begin
    after := coalesce(after, '00000000-0000-0000-0000-000000000000');
    before := coalesce(before, 'ffffffff-ffff-ffff-ffff-ffffffffffff');
    if postroom.all_tenants() and (state = 'DEAD' or num_nonnulls(state, cause) = 0) then
        ids := postroom.newest_nearby(kind, queue, state is not null, cause, after, before, n);
    end if;
    if ids is not null then
        return ids;
    end if;

    return array(
        select id
        from (
            select c.tenant, c.queue, s.state
            from postroom.counts c
            cross join lateral (values
                ('PENDING', c.pending), ('PROCESSING', c.processing), ('RETRYABLE', c.retryable),
                ('COMPLETED', c.completed), ('DEAD', c.dead), ('DISCARDED', c.discarded)
            ) s (state, count)
            cross join lateral postroom.newest_in(c.tenant, c.kind, c.queue, s.state, cause, before, 1) head
            where c.kind = newest.kind and s.count > 0 and head > after
              and (cause is null or s.state in ('DEAD', 'DISCARDED'))
              and (newest.queue is null or c.queue = newest.queue)
              and (newest.state is null or s.state = newest.state)
            order by head desc
            limit n
        ) r
        cross join lateral postroom.newest_in(r.tenant, kind, r.queue, r.state, cause, before, n) id
        where id > after
        order by id desc
        limit n
    );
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

-- The originals with a sender's id, and their replays.
create or replace function postroom.with_message_id(message_id text) returns setof uuid
language sql stable
begin atomic
    select member
    from postroom.envelope e, postroom.tree(e.id) member
    where e.message_id = with_message_id.message_id and e.replay_of is null;
end;

grant execute on function
    postroom.newest_in, postroom.newest_nearby, postroom.newest, postroom.dead_since, postroom.with_message_id
to postroom_console, postroom_overview;
