-- A failing message carries its last failure, so that failures are grouped without reading their attempts.
-- The conditions on `size` and `attempts` hold for every row. They keep the planner from choosing these indexes for
-- any query but those that repeat them.

-- step: let a live message carry its failure and its first due time
alter table postroom.work
    add column cause         text collate "C",
    add column public_cause  text collate "C",
    add column build         text,
    add column failing_since timestamptz,       -- its first failed attempt
    add column failed_at     timestamptz,       -- its last
    add column first_due_at  timestamptz;       -- null while `due_at` is still that time

-- step: let a dead message carry its first failure
alter table postroom.outcome add column failing_since timestamptz;

-- step: index the live messages that have failed
create index concurrently work_failing on postroom.work (tenant, kind, queue, failing_since)
    where failing_since is not null and size >= 0;

-- step: index the waits that are not among the claimable
create index concurrently work_held_up on postroom.work (tenant, kind, queue, coalesce(first_due_at, due_at))
    where (first_due_at is not null or place is not null) and size >= 0;

-- step: index the dead by their first failure
create index concurrently outcome_failing on postroom.outcome (tenant, kind, queue, failing_since)
    include (ended_at, cause, public_cause, build) where state = 'DEAD' and attempts >= 0;

-- step after code: fill in the failures of live messages
-- Version 1 did not keep the first due time, so the wait counts from the first failure.
with batch as (
    select distinct id
    from (select id from postroom.attempt where id > coalesce($1::text::uuid, postroom.first_id('epoch')) order by id limit 1000) first
), failure as (
    select distinct on (id) id, cause, public_cause, build, ended_at, min(ended_at) over (partition by id) as since
    from postroom.attempt
    where id = any (array(select id from batch))
    order by id, version desc
), filled as (
    update postroom.work w
    set cause = f.cause, public_cause = f.public_cause, build = f.build, failing_since = f.since, failed_at = f.ended_at,
        first_due_at = least(w.first_due_at, w.due_at, f.since)
    from failure f
    where w.id = any (array(select id from batch)) and w.id = f.id and w.failures + w.crashes > 0 and w.failing_since is null
    returning w.failing_since, w.failed_at, w.tenant, w.kind, w.queue, w.cause, w.public_cause, w.build
), counted as (
    insert into postroom.failure_delta (since, failed_at, change, dead, tenant, kind, queue, cause, public_cause, build)
    select failing_since, failed_at, 1, false, tenant, kind, queue, cause, public_cause, build from filled
)
select id::text from batch order by batch.id desc limit 1;

-- step after code: fill in the first failures of the dead
with batch as (
    select id from postroom.outcome
    where state = 'DEAD' and id > coalesce($1::text::uuid, postroom.first_id('epoch'))
    order by id
    limit 1000
), filled as (
    update postroom.outcome o
    set failing_since = coalesce((select min(a.ended_at) from postroom.attempt a where a.id = o.id), o.ended_at)
    where o.id = any (array(select id from batch)) and o.failing_since is null and o.state = 'DEAD'
    returning o.failing_since, o.ended_at, o.tenant, o.kind, o.queue, o.cause, o.public_cause, o.build
), counted as (
    insert into postroom.failure_delta (since, failed_at, change, dead, tenant, kind, queue, cause, public_cause, build)
    select failing_since, ended_at, 1, true, tenant, kind, queue, cause, public_cause, build from filled
)
select id::text from batch order by batch.id desc limit 1;
