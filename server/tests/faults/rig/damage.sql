-- Each row is one broken promise. `ack`, `delivery` and `action` hold what the outside world saw.

create temporary view damage (what, subject) as
    select 'an acknowledged message is missing', a.id::text
    from ack a
    where not exists (
        select from postroom.envelope e where (e.id, e.tenant, e.message_id) = (a.id, a.tenant, a.message_id)
    )
union all
    select 'a receipt was stored that nobody was told of', e.id::text
    from postroom.envelope e
    where e.kind = 'receipt' and e.replay_of is null and not exists (select from ack a where a.id = e.id)
union all
    select 'a message has more than one effect', tenant || ' ' || message_id
    from app.effects
    where not replayed
    group by tenant, message_id
    having count(*) > 1
union all
    select 'a receipt does not have exactly one effect', coalesce(e.id, f.receipt)::text
    from (select id from postroom.envelope where kind = 'receipt') e
    full join (select receipt, count(*) from app.effects group by receipt) f on f.receipt = e.id
    where e.id is null or f.count is distinct from 1
union all
    select 'a message is not COMPLETED exactly once', coalesce(e.id, s.id)::text
    from postroom.envelope e
    full join (select id, count(*), min(state) as state from postroom.status group by id) s on s.id = e.id
    where e.id is null or (s.count, s.state) is distinct from (1, 'COMPLETED')
union all
    select 'a handler saw another tenant or another payload', receipt::text
    from app.effects
    where context is distinct from tenant
       or tenant <> 'bulky' and convert_from(body, 'UTF8') is distinct from format('{"tenant":"%s","id":"%s","cents":1.10}', tenant, message_id)
union all
    select 'an ordering key ran out of order', receipt::text
    from (
        select receipt, number < lag(number) over (partition by tenant, ordering_key order by position) as late
        from app.effects, cast(split_part(message_id, '-', 2) as integer) number
        where ordering_key is not null and not replayed
    ) ordered
    where late
union all
    select 'an event and its effect did not commit together', coalesce(v.id, f.event)::text
    from (select id from postroom.event left join postroom.delivery e using (id) where replay_of is null and e.delivery_of is null) v
    full join (select event from app.effects where event is not null) f on f.event = v.id
    where v.id is null or f.event is null
union all
    select 'an event was never delivered', v.id::text
    from postroom.event v
    left join postroom.delivery e on e.id = v.id
    where not exists (select from delivery d where d.id = coalesce(e.delivery_of, v.id))
union all
    select 'a subscribed endpoint missed an event', p.description || ' ' || f.event
    from app.effects f
    join postroom.endpoint p on p.tenant = f.tenant and p.description not like '%/other'
    where f.event is not null and not exists (select from delivery d where (d.id, d.endpoint) = (f.event, p.description))
union all
    select 'an endpoint got an event that was not for it', endpoint || ' ' || id
    from delivery
    where endpoint not in (tenant || '/first', tenant || '/second')
union all
    select 'a delivery matches no event', d.id::text
    from delivery d
    where not exists (
        select from postroom.event v
        where (v.id, v.tenant, v.aggregateid, v.payload::text) = (d.id, d.tenant, d.account, d.entry::text)
    )
union all
    select 'an aggregate''s events arrived out of order', id::text
    from (
        select id, entry, row_number() over (partition by tenant, endpoint, account order by position) as arrival
        from (select distinct on (id, endpoint) * from delivery where not replayed order by id, endpoint, position) first_copies
    ) arrivals
    where entry <> arrival
union all
    select 'a count is wrong', concat_ws(' ', tenant, kind, queue, state)
    from (select tenant, kind, queue, state, count(*) from postroom.status group by 1, 2, 3, 4) counted
    full join (
        select tenant, kind, queue, state, kept
        from postroom.counts, unnest(
            '{PENDING,PROCESSING,RETRYABLE,COMPLETED,DEAD,DISCARDED}'::text[],
            array[pending, processing, retryable, completed, dead, discarded]
        ) s (state, kept)
    ) kept using (tenant, kind, queue, state)
    where coalesce(count, 0) <> coalesce(kept, 0)
union all
    select 'an action does not have exactly one audit row', concat_ws(' ', verb, subject, version)
    from (
        select verb, subject, version, count(*) as asked, count(*) filter (where confirmed) as confirmed
        from action
        group by 1, 2, 3
    ) operator
    full join (
        select action as verb, subject, version_before as version, count(*) as rows
        from postroom.audit
        where subject is not null and action <> 'view_error' and action not like '%endpoint'
        group by 1, 2, 3
    ) audited using (verb, subject, version)
    where coalesce(rows, 0) not between coalesce(confirmed, 0) and coalesce(asked, 0) or (verb = 'requeue' and rows > 1)
union all
    select 'a replay and its audit row did not commit together', coalesce(e.id, a.result)::text
    from (select id from postroom.envelope where replay_of is not null) e
    full join (select result from postroom.audit where action = 'replay') a on a.result = e.id
    where e.id is null or a.result is null;
