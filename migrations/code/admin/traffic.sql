-- The traffic of the context's tenants, for each queue and each step of a chart. A step can have several rows: sum them.
create or replace function postroom.traffic_steps(minutes integer, since timestamptz)
returns table (
    at timestamptz, kind text, queue text, accepted bigint, completed bigint, failed bigint, waiting bigint[], handling bigint[]
)
language sql stable
begin atomic
    select h.at, h.kind, h.queue, h.accepted, h.completed, h.failed, h.waiting, h.handling
    from postroom.overall_history h
    where postroom.all_tenants() and h.minutes = traffic_steps.minutes and h.at >= since
    union all
    select date_bin(make_interval(mins => minutes), part.at, 'epoch'), part.kind, part.queue,
           sum(part.accepted)::bigint, sum(part.completed)::bigint, sum(part.failed)::bigint,
           postroom.compacted(array_agg(part.waiting) filter (where part.waiting is not null)),
           postroom.compacted(array_agg(part.handling) filter (where part.handling is not null))
    from (
        select d.at, d.kind, d.queue, d.accepted, greatest(d.completed, 0), d.failed, null::bigint, null::bigint
        from postroom.delta d
        where d.at >= since and (d.accepted > 0 or d.completed > 0 or d.failed > 0)
        union all
        -- One tenant at a time, since the policy alone would not lead the planner to the index.
        select h.minute, h.kind, h.queue, unnest(array[h.accepted]), unnest(array[h.completed]), unnest(array[h.failed]),
               unnest(h.waiting), unnest(h.handling)
        from (select distinct unnest(postroom.listed_tenants())) listed (tenant)
        cross join lateral (
            select h.minute, h.kind, h.queue, h.accepted, h.completed, h.failed, h.waiting, h.handling from postroom.history h
            where h.tenant = listed.tenant and h.minute >= since
            offset 0
        ) h
    ) part (at, kind, queue, accepted, completed, failed, waiting, handling)
    group by 1, 2, 3;
end;

grant execute on function postroom.traffic_steps to postroom_overview;
