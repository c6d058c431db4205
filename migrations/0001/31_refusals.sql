-- Refused requests, by hour of the day. Each row is used again a day later, so the table never grows.

create table postroom.refusal (
    source  text collate "C" not null,
    reason  text collate "C" not null,
    hour    integer not null,
    latest  bigint not null,                    -- in the hour of `last_at`
    total   bigint not null,
    last_at timestamptz not null,
    primary key (source, reason, hour)
);

-- These rows have no tenant, so only those who may see every tenant may see them.
alter table postroom.refusal enable row level security;
create policy overview on postroom.refusal for select to postroom_overview using ((select postroom.all_tenants()));
grant select on postroom.refusal to postroom_overview;

create function postroom.count_refusals(sources text[], reasons text[], counts bigint[]) returns void
language sql security definer set search_path = pg_catalog, pg_temp
begin atomic
    insert into postroom.refusal as r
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
