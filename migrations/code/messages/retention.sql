-- Retention. Nothing calls these unless it is configured. Each call does one small batch and returns
-- its size. None touches a message that is unfinished or DEAD.

create or replace function postroom.cutoff(older_than interval) returns timestamptz
language plpgsql as $$
begin
    perform postroom.check_input(case when (older_than >= '0') is not true then 'older_than must not be negative or null' end);
    return clock_timestamp() - older_than;
end $$;

-- Locks a batch of the messages that are due to be purged, among those of at most `max_size` bytes.
create or replace function postroom.due_for_purge(cutoff timestamptz, batch integer, max_size integer) returns uuid[]
language plpgsql as $$
begin
    -- Hashing takes time by the byte, so a batch is bounded in bytes too.
    return (
        select array_agg(sized.id)
        from (
            select old.id, sum(old.size) over (rows unbounded preceding) - old.size as bytes_before
            from (
                select o.id, e.size
                from postroom.outcome o
                cross join lateral (select e.size from postroom.envelope e where e.id = o.id limit 1) e
                where o.kind in ('receipt', 'event') and not o.purged and o.ended_at < cutoff and o.state <> 'DEAD'
                  and e.size <= max_size
                limit batch
                for update of o skip locked
            ) old
        ) sized
        where sized.bytes_before < 2097152
    );
end $$;

-- Drops payloads, headers, conflict bodies and error texts. Identity, lineage and audit stay.
create or replace function postroom.purge(older_than interval, batch integer default 200) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    cutoff constant timestamptz := postroom.cutoff(older_than);
    -- A large message can take seconds, so the small ones go first.
    ids constant uuid[] := coalesce(
        postroom.due_for_purge(cutoff, batch, 262144), postroom.due_for_purge(cutoff, 1, 2147483647), '{}'
    );
    late_conflicts integer;
begin
    update postroom.outcome set purged = true where id = any (ids);
    update postroom.envelope e
    set body = null, headers = null,
        digest = case when e.message_id is not null and e.replay_of is null then
            (select postroom.purge_digest(p.body) from postroom.payload p where p.id = e.id)
        end
    where e.id = any (ids);
    delete from postroom.event where id = any (ids);
    update postroom.conflict set body = null where id = any (ids);
    perform postroom.forget_errors(ids);

    -- A conflict that arrived after its receipt was purged is kept as long as a payload is.
    update postroom.conflict set body = null
    where ctid = any (array(
        select c.ctid from postroom.conflict c
        where c.body is not null and c.at < cutoff and (select o.purged from postroom.outcome o where o.id = c.id)
        limit batch
        for update skip locked
    ));
    get diagnostics late_conflicts = row_count;
    return cardinality(ids) + late_conflicts;
end $$;

create or replace function postroom.tree_ended_before(root uuid, cutoff timestamptz) returns boolean
language sql stable
return not exists (
    select from postroom.tree(root) member (id)
    where not exists (select from postroom.outcome o where o.id = member.id and o.state <> 'DEAD' and o.ended_at < cutoff)
);

-- Forgets messages altogether, which ends their deduplication. A replay tree goes whole or not at all.
create or replace function postroom.drop_messages(kind text, older_than interval, batch integer default 500) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    cutoff constant timestamptz := postroom.cutoff(older_than);
    roots uuid[];
    ids uuid[];
begin
    perform postroom.check_input(case when (kind in ('receipt', 'event')) is not true then 'kind must be receipt or event' end);
    roots := array(
        select o.id from postroom.outcome o
        where o.kind = drop_messages.kind and o.purged in (true, false) and o.ended_at < cutoff and o.state <> 'DEAD'
          and (select e.replay_of is null from postroom.envelope e where e.id = o.id)
          and postroom.tree_ended_before(o.id, cutoff)
        limit batch
        for update skip locked
    );

    -- A requeue or replay locks the member that it acts on. So lock them all, then look again.
    perform from postroom.outcome o
    where o.id = any (array(select e.id from postroom.envelope e where e.replay_root = any (roots)))
    for update;
    ids := array(
        select member from unnest(roots) root, postroom.tree(root) member where postroom.tree_ended_before(root, cutoff)
    );

    perform postroom.recount(o.tenant, o.kind, o.queue, o.state, null, count(*)::integer)
    from postroom.outcome o
    where o.id = any (ids)
    group by o.tenant, o.kind, o.queue, o.state;

    delete from postroom.outcome where id = any (ids);
    delete from postroom.envelope where id = any (ids);
    delete from postroom.event where id = any (ids);
    delete from postroom.attempt where id = any (ids);
    delete from postroom.duplicate where id = any (ids);
    delete from postroom.conflict where id = any (ids);

    if kind = 'receipt' and ids <> '{}' then
        update postroom.installation set records_since = greatest(records_since, cutoff);
    end if;
    return cardinality(ids);
end $$;

-- Drops per-minute history, and the incidents and recovery runs that are over. Their audit rows stay.
create or replace function postroom.drop_history(older_than interval, batch integer default 5000) returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    cutoff constant timestamptz := postroom.cutoff(older_than);
    minutes integer;
begin
    delete from postroom.history
    where ctid = any (array(select ctid from postroom.history where minute < cutoff limit batch for update skip locked));
    get diagnostics minutes = row_count;

    return minutes + postroom.drop_incident(cutoff, batch) + postroom.drop_run((
        select r.id from postroom.run r
        where r.state in ('finished', 'cancelled') and not r.watched and r.changed_at < cutoff
        limit 1
        for update skip locked
    ));
end $$;

grant execute on function postroom.purge, postroom.drop_messages, postroom.drop_history to postroom_worker;
