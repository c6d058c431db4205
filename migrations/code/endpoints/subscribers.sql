-- Which destinations have endpoints, and which endpoints get an event.

create or replace function postroom.has_endpoints(destination text) returns boolean
language sql stable
return exists (select from postroom.endpoint_destination d where d.name = has_endpoints.destination);

-- Stands for the endpoint of a live event that was emitted before its destination had endpoints. The relay finds such
-- an event under this id, and makes it DEAD.
create or replace function postroom.no_endpoint() returns uuid
language sql immutable
return '00000000-0000-0000-0000-000000000000'::uuid;

-- Null for a message that is no delivery.
create or replace function postroom.endpoint_of(tenant text, id uuid) returns uuid
language sql stable
return (select d.endpoint from postroom.delivery d where (d.tenant, d.id) = (endpoint_of.tenant, endpoint_of.id));

-- In the order of their ids, which is the order in which every writer locks their ordering keys.
create or replace function postroom.subscribers(tenant text, destination text, event_type text) returns uuid[]
language plpgsql stable as $$
begin
    return array(
        select p.id from postroom.endpoint p
        where (p.tenant, p.destination) = (subscribers.tenant, subscribers.destination) and p.removed_at is null
          and exists (
              select from unnest(p.event_types) pattern
              where pattern = event_type or right(pattern, 1) = '*' and starts_with(event_type, left(pattern, -1))
          )
        order by p.id
    );
end $$;

grant execute on function postroom.has_endpoints, postroom.no_endpoint, postroom.endpoint_of, postroom.subscribers to postroom_console;

-- Says, as a relay starts, whether its destination has endpoints. `allow_networks` is null if it has not.
create or replace function postroom.declare_destination(queue text, allow_networks text[]) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    perform postroom.require_queue('event', queue);
    if allow_networks is not null then
        insert into postroom.endpoint_destination as d (name, allow_networks) values (queue, allow_networks)
        on conflict (name) do update set allow_networks = excluded.allow_networks where d.allow_networks <> excluded.allow_networks;
        update postroom.work w set endpoint = postroom.no_endpoint()
        where w.id = any (array(
            select earlier.id from postroom.work earlier
            where (earlier.kind, earlier.queue) = ('event', declare_destination.queue) and earlier.endpoint is null
            for update skip locked
        ));
    elsif postroom.has_endpoints(queue) then
        -- Its one receiver would get every customer's deliveries.
        if exists (
            select from postroom.endpoint p
            where p.destination = queue and (p.removed_at is null or p.swept_to is not null)
        ) then
            perform postroom.refuse('refused', 'it has customers'' endpoints; keep its kind as "endpoints", remove those first, or choose another name');
        end if;
        delete from postroom.endpoint_destination d where d.name = queue;
    end if;
end $$;

grant execute on function postroom.declare_destination to postroom_worker;
