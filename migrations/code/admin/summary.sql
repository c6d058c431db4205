-- What an operator sees of a message, without its payload or error text.

create or replace view postroom.summary with (security_invoker) as
    select e.id, e.tenant, e.kind, e.queue, s.state, s.version, nullif(e.source, '') as source, e.message_id,
           e.event_type, e.schema_version, e.aggregate_type, e.aggregate_id, e.ordering_key, e.correlation_id,
           e.causation_id, e.traceparent, e.replay_of, e.size, e.content_type, s.purged, e.created_at, s.changed_at,
           case when s.state <> 'PROCESSING' then s.due_at end as due_at,
           s.attempts,
           case when s.state not in ('COMPLETED', 'PENDING') then
               (select cause from postroom.last_cause(e.id) cause)
           end as cause,
           coalesce(line.held_behind, 0) as held_behind,
           -- The first obstacle in the order in which an operator would have to clear them.
           case when s.state in ('PENDING', 'RETRYABLE') then coalesce(
               (
                   select jsonb_build_object('why', 'paused', 'by', p.actor, 'reason', p.reason, 'until', p.until)
                   from postroom.pauses_on(e.tenant, e.kind, e.queue) p
                   order by p.until desc
                   limit 1
               ),
               (
                   select '{"why": "endpoint_disabled"}'::jsonb from postroom.endpoint p
                   where (p.tenant, p.id) = (e.tenant, sent.endpoint) and p.disabled_at is not null
               ),
               (
                   select jsonb_build_object(
                       'why', 'behind', 'id', h.id, 'message_id', h.message_id,
                       'state', (select hs.state from postroom.status hs where hs.id = h.id)
                   )
                   from postroom.envelope h
                   where s.parked and h.id = line.head
               ),
               case
                   when not exists (select from postroom.live_worker w where (w.kind, w.queue) = (e.kind, e.queue))
                       then '{"why": "no_worker"}'::jsonb
                   when s.due_at <= now() and exists (
                       select from postroom.endpoint p where (p.tenant, p.id) = (e.tenant, sent.endpoint) and p.probe_at is not null
                   ) then '{"why": "endpoint_down"}'
                   when s.due_at <= now() then coalesce(postroom.waits_for_limit(e.tenant, e.kind, e.queue, sent.endpoint), '{"why": "turn"}')
                   when s.state = 'RETRYABLE' then jsonb_build_object('why', 'backoff', 'until', s.due_at)
                   else jsonb_build_object('why', 'delayed', 'until', s.due_at)
               end
           ) end as waiting,
           array(
               select a.action from postroom.allowed_actions() a
               where a.state = s.state and a.action <> 'correct' and not s.purged and copy.id is null
           ) as actions,
           exists (select from postroom.allowed_actions() a where (a.action, a.state) = ('correct', s.state)) as correctable,
           copy.id as corrected_as,
           e.replay_of is not null and postroom.corrected_as(e.replay_of) is not null as correction,
           sent.endpoint, sent.delivery_of
    from postroom.envelope e
    cross join lateral (
        select s.state, s.version, s.changed_at, s.due_at, s.attempts, s.parked, s.purged from postroom.status s where s.id = e.id limit 1
    ) s
    left join lateral (
        select d.endpoint, d.delivery_of from postroom.delivery d where e.kind = 'event' and (d.tenant, d.id) = (e.tenant, e.id) limit 1
    ) sent on true
    cross join lateral (select case when s.state = 'DISCARDED' then postroom.corrected_as(e.id) end) copy (id)
    left join lateral (
        select o.head, case when o.head = e.id then o.behind end as held_behind from postroom.line o
        where (o.key, o.tenant, o.kind, o.queue) = (e.ordering_key, e.tenant, e.kind, e.queue)
        limit 1
    ) line on true;

grant select on postroom.summary to postroom_console, postroom_overview;
