-- What is failing, and what waits.

-- The messages that have failed and not yet ended well: those that are retrying, also during an attempt, and the DEAD.
-- Show a cause only through `shown_cause`.
create or replace view postroom.failing with (security_invoker) as
    select id, tenant, kind, queue, state, cause, public_cause, build, failing_since, failed_at, failures + crashes as attempts
    from postroom.work
    where failing_since is not null and size >= 0
    union all
    select id, tenant, kind, queue, 'DEAD', cause, public_cause, build, coalesce(failing_since, ended_at), ended_at, attempts
    from postroom.outcome
    where state = 'DEAD' and attempts >= 0;

-- The message of a row of `failure_part` that was the last to begin failing.
create or replace function postroom.newest_failing(tenant text, kind text, queue text, cause text, newest_since timestamptz)
returns setof uuid
language sql stable
begin atomic
    select newest.id
    from (
        (
            select w.id, w.failing_since from postroom.work w
            where (w.tenant, w.kind, w.queue, w.cause) = (newest_failing.tenant, newest_failing.kind, newest_failing.queue, newest_failing.cause)
              and w.failing_since <= newest_since and w.size >= 0
            order by w.failing_since desc
            limit 1
        )
        union all
        (
            select o.id, o.failing_since from postroom.outcome o
            where (o.tenant, o.kind, o.queue, o.cause) = (newest_failing.tenant, newest_failing.kind, newest_failing.queue, newest_failing.cause)
              and o.failing_since <= newest_since and o.state = 'DEAD' and o.attempts >= 0
            order by o.failing_since desc
            limit 1
        )
    ) newest
    order by newest.failing_since desc
    limit 1;
end;

grant execute on function postroom.newest_failing to postroom_overview;

-- The counts of each tenant's queues, and how they keep up. A row takes a few index probes, whatever its backlog.
-- `oldest_due` is of the messages that a worker could take now. `waiting_since` is of all unfinished ones, from when
-- each first became due.
create or replace view postroom.backlog with (security_invoker) as
    select c.tenant, c.kind, c.queue, c.pending, c.processing, c.retryable, c.completed, c.dead, c.discarded,
           live.oldest_due, wait.since as waiting_since,
           case when wait.since < now() - interval '1 minute'
               then not exists (select from postroom.pauses_on(c.tenant, c.kind, c.queue))
               else false
           end as late,
           c.retryable + c.dead + coalesce(live.failing, 0) as failing,
           case when c.retryable + c.dead + coalesce(live.failing, 0) > 0 then least(
               (
                   select min(w.failing_since) from postroom.work w
                   where (w.tenant, w.kind, w.queue) = (c.tenant, c.kind, c.queue) and w.failing_since is not null and w.size >= 0
               ),
               (
                   select min(o.failing_since) from postroom.outcome o
                   where (o.tenant, o.kind, o.queue) = (c.tenant, c.kind, c.queue) and o.state = 'DEAD' and o.attempts >= 0
               )
           ) end as failing_since
    from postroom.counts c
    left join lateral (
        select running.since as running_since, running.failing,
               (
                   select w.due_at from postroom.claimable w
                   where (w.queue, w.kind, w.tenant) = (c.queue, c.kind, c.tenant) and w.due_at <= now()
                   order by w.due_at, w.id
                   limit 1
               ) as oldest_due,
               (
                   select coalesce(w.first_due_at, w.due_at) from postroom.work w
                   where (w.tenant, w.kind, w.queue) = (c.tenant, c.kind, c.queue)
                     and (w.first_due_at is not null or w.place is not null) and w.size >= 0
                   order by 1
                   limit 1
               ) as held_up_since
        from (
            select min(w.due_at) as since, count(w.failing_since) as failing from postroom.work w
            where c.processing > 0
              and (w.tenant, w.kind, w.queue, w.state) = (c.tenant, c.kind, c.queue, 'PROCESSING') and w.queue <> ''
        ) running
        where c.pending + c.processing + c.retryable > 0
        offset 0
    ) live on true
    cross join lateral (
        select least(live.oldest_due, live.running_since, case when live.held_up_since <= now() then live.held_up_since end)
    ) wait (since);

grant select on postroom.failing, postroom.backlog to postroom_console, postroom_overview;
