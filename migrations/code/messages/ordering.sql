-- Joining a queue, in order where there is a key. Only a key's head can be claimed; the others are
-- parked at numbered places. The key's row is the lock between writers and the finishing head, which
-- holds at every isolation level, and makes a key's order the order of commits.

-- Makes a message PENDING, at the tail of its key unless it is the head already.
create or replace function postroom.enqueue(e postroom.envelope, version bigint, not_before timestamptz) returns void
language plpgsql as $$
declare
    now constant timestamptz := clock_timestamp();
    place bigint;
begin
    if e.ordering_key is not null then
        insert into postroom.ordering as o (tenant, kind, queue, key, head)
        values (e.tenant, e.kind, e.queue, e.ordering_key, e.id)
        on conflict (key, tenant, kind, queue) do update
            set last_place = o.last_place + (o.head <> e.id)::integer
        returning case when o.head <> e.id then o.last_place end into place;
    end if;

    insert into postroom.work (id, version, changed_at, due_at, size, tenant, kind, queue, state, ordering_key, place)
    values (e.id, version, now, greatest(now, not_before), e.size, e.tenant, e.kind, e.queue, 'PENDING', e.ordering_key, place);
end $$;

-- Called when a key's head is completed or discarded: the next in line becomes the head.
create or replace function postroom.pass_key(tenant text, kind text, queue text, key text) returns void
language plpgsql strict as $$
begin
    -- This waits for a writer that is adding a successor, and then finds that the line is not empty.
    delete from postroom.ordering o
    where (o.key, o.tenant, o.kind, o.queue) = (pass_key.key, pass_key.tenant, pass_key.kind, pass_key.queue)
      and o.head_place = o.last_place;
    if found then
        return;
    end if;

    with next as (
        update postroom.work w
        set place = null, due_at = greatest(w.due_at, clock_timestamp())
        where (w.ordering_key, w.tenant, w.kind, w.queue) = (pass_key.key, pass_key.tenant, pass_key.kind, pass_key.queue)
          and w.place = (
              select o.head_place + 1 from postroom.ordering o
              where (o.key, o.tenant, o.kind, o.queue) = (pass_key.key, pass_key.tenant, pass_key.kind, pass_key.queue)
          )
        returning w.id
    )
    update postroom.ordering o
    set head = next.id, head_place = o.head_place + 1
    from next
    where (o.key, o.tenant, o.kind, o.queue) = (pass_key.key, pass_key.tenant, pass_key.kind, pass_key.queue);
end $$;

grant execute on function postroom.enqueue, postroom.pass_key to postroom_console;
