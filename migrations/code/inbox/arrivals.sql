-- Evidence of deliveries that came after a receipt's first. None of it changes the receipt.

create or replace function postroom.note_duplicate(holder postroom.envelope) returns void
language plpgsql as $$
begin
    insert into postroom.duplicate as d (id, count, first_at, last_at, tenant)
    values (holder.id, 1, clock_timestamp(), clock_timestamp(), holder.tenant)
    on conflict (id) do update set count = d.count + 1, last_at = excluded.last_at;
end $$;

-- Keeps the first ten different bodies. The numbers are the bound, so it holds in a race too.
create or replace function postroom.note_conflict(holder postroom.envelope, arriving postroom.envelope) returns void
language plpgsql as $$
declare
    arriving_hash constant bytea := sha256(arriving.body);
begin
    for n in 1..10 loop
        insert into postroom.conflict (id, at, number, schema_version, size, tenant, event_type, content_type, hash, body)
        values (
            holder.id, clock_timestamp(), n, arriving.schema_version, arriving.size, holder.tenant,
            arriving.event_type, arriving.content_type, arriving_hash, arriving.body
        )
        on conflict do nothing;

        exit when found or exists (
            select from postroom.conflict c
            where (c.id, c.number, c.hash, c.event_type, c.schema_version)
                = (holder.id, n, arriving_hash, arriving.event_type, arriving.schema_version)
        );
    end loop;
end $$;
