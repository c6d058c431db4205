-- Applying limits to a claim. Every lease passes through here, so they hold for all replicas and SQL workers.

-- Returns false if another claim has the row. Claims never wait for each other.
create or replace function postroom.lock_limit_use(tenant text, kind text, queue text) returns boolean
language plpgsql as $$
#variable_conflict use_variable
begin
    perform from postroom.limit_use u where (u.tenant, u.kind, u.queue) = (tenant, kind, queue) for update skip locked;
    if not found
        and not exists (select from postroom.limit_use u where (u.tenant, u.kind, u.queue) = (tenant, kind, queue))
        and pg_try_advisory_xact_lock(hashtextextended(concat_ws(' ', 'postroom.limit_use', tenant, kind, queue), 0))
    then
        insert into postroom.limit_use (tenant, kind, queue) values (tenant, kind, queue) on conflict do nothing;
    end if;
    return found;
end $$;

-- Returns those of one queue's messages that their limits let start now, in the same order, and counts them as started.
-- The setting `postroom.held_back` then lists the tenants that had more, with the seconds until their rate has room.
create or replace function postroom.within_limits(ids uuid[], worker text, max_bytes bigint) returns uuid[]
language plpgsql as $$
#variable_conflict use_variable
declare
    kind text;
    queue text;
    suspected text[];
    asked record;
    r record;
    granted integer;
    backlogged boolean;
    refused uuid[] := '{}';
    held_back jsonb := '[]';
begin
    select w.kind, w.queue into kind, queue
    from postroom.work w
    where w.id = ids[1] and exists (select from postroom.claim_limit l where (l.queue, l.kind) = (w.queue, w.kind));
    if not found then
        return ids;
    end if;

    -- What the claim has no bytes left for must not be counted.
    ids := array(
        select sized.id
        from (
            select i.id, i.n, sum(w.size) over (order by i.n) - w.size as bytes_before
            from unnest(ids) with ordinality i (id, n)
            cross join lateral (select w.size from postroom.work w where w.id = i.id limit 1) w
        ) sized
        where sized.bytes_before < max_bytes
        order by sized.n
    );

    for asked in
        select w.tenant, array_agg(i.id order by w.due_at) as ids, bool_or(w.crashes > 0) as is_suspect
        from unnest(ids) i (id)
        cross join lateral (select w.tenant, w.due_at, w.crashes from postroom.work w where w.id = i.id limit 1) w
        group by w.tenant
        having exists (select from postroom.limit_on(w.tenant, kind, queue))
    loop
        if not postroom.lock_limit_use(asked.tenant, kind, queue) then
            refused := refused || asked.ids;
            held_back := held_back || jsonb_build_object('tenant', asked.tenant, 'wait', 0);
            continue;
        end if;

        -- Suspects are claimed apart and less often. One place is left for them, or a backlog would always take it first.
        suspected := coalesce(suspected, array(select s.tenant from postroom.due_suspects(kind, queue, worker) s));
        r := postroom.limit_room(asked.tenant, kind, queue);
        r.room := greatest(r.room - (not asked.is_suspect and asked.tenant = any (suspected))::integer, 0);
        granted := least(r.room, cardinality(asked.ids));
        r.spent_until := r.spent_until + make_interval(secs => granted * r.step);
        refused := refused || asked.ids[granted + 1:];
        backlogged := granted < cardinality(asked.ids) or exists (
            select from postroom.claimable c
            where (c.queue, c.kind, c.tenant) = (queue, kind, asked.tenant) and c.due_at <= now() and c.id <> all (asked.ids)
        );

        update postroom.limit_use u
        set spent_until = r.spent_until, backlogged = backlogged,
            held_at = case when backlogged and granted = r.room then clock_timestamp() else u.held_at end
        where (u.tenant, u.kind, u.queue) = (asked.tenant, kind, queue);
        if granted < cardinality(asked.ids) then
            held_back := held_back || jsonb_build_object(
                'tenant', asked.tenant, 'wait', nullif(greatest(r.step - extract(epoch from clock_timestamp() - r.spent_until), 0), 0)
            );
        end if;
    end loop;

    perform set_config('postroom.held_back', nullif(held_back, '[]')::text, true);
    return array(select i.id from unnest(ids) with ordinality i (id, n) where i.id not in (select unnest(refused)) order by i.n);
end $$;
