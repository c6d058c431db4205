-- Counting the messages that a consumer did not want.

create or replace function postroom.count_unwanted(sources text[], consumers text[], counts bigint[], last_types text[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp
begin atomic
    insert into postroom.unwanted as u (source, consumer, total, last_type, last_at)
    select n.source, n.consumer, n.count, n.last_type, now()
    from unnest(sources, consumers, counts, last_types) n (source, consumer, count, last_type)
    -- Replicas lock the rows in one order.
    order by n.source, n.consumer
    on conflict (source, consumer) do update set
        total = u.total + excluded.total, last_type = excluded.last_type, last_at = greatest(u.last_at, excluded.last_at);
end;

grant execute on function postroom.count_unwanted to postroom_worker;
