-- Counting refused requests, by hour of the day.

create or replace function postroom.count_refusals(sources text[], reasons text[], counts bigint[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp
begin atomic
    insert into postroom.refusal as r (source, reason, hour, latest, total, last_at)
    select n.source, n.reason, extract(hour from now() at time zone 'UTC'), n.count, n.count, now()
    from unnest(sources, reasons, counts) n (source, reason, count)
    -- Replicas lock the rows in one order.
    order by n.source, n.reason
    on conflict (source, reason, hour) do update set
        latest = excluded.latest + case when r.last_at > now() - interval '1 hour' then r.latest else 0 end,
        total = r.total + excluded.total,
        last_at = greatest(r.last_at, excluded.last_at);
end;

grant execute on function postroom.count_refusals to postroom_worker;
