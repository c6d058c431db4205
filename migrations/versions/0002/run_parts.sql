-- A run's part is its messages of one tenant and queue. Waves are filled from the parts that can go on, so
-- that one which cannot holds up no other.

-- step: create run_part
create table postroom.run_part (
    tenant          text collate "C" not null,
    run             uuid not null,
    queue           text collate "C" not null,
    waiting         bigint not null,            -- its items that no wave has taken yet
    last_wave       integer not null default 0, -- the last wave that took some
    locked_until    timestamptz,                -- set when it met a lock, so that upkeep leaves it for a moment
    failure         text,                       -- why it is set aside, if it is
    failure_example uuid,                       -- a message that failed with the commonest cause
    primary key (tenant, run, queue)
);

create index run_part_by_run on postroom.run_part (run, last_wave, tenant, queue);

call postroom.isolate('postroom.run_part');
grant select on postroom.run_part to postroom_overview;
grant select, update (locked_until) on postroom.run_part to postroom_console;

-- step: let a run's waves leave an item behind
alter table postroom.run_item add column late boolean not null default false;

-- step: give a stopped run an example of what failed
alter table postroom.run add column stop_example uuid;

-- step: index the waiting items of each part
create index concurrently run_item_waiting on postroom.run_item (run, tenant, queue, rank) where status = 'waiting';

-- step after code: divide the unfinished runs into parts
with next as (
    select id from postroom.run
    where id > coalesce($1::text::uuid, '00000000-0000-0000-0000-000000000000') and state not in ('finished', 'cancelled')
    order by id
    limit 1
), divided as (
    insert into postroom.run_part (tenant, run, queue, waiting)
    select i.tenant, i.run, i.queue, count(*) filter (where i.status = 'waiting')
    from postroom.run_item i
    where i.run = (select id from next)
    group by i.tenant, i.run, i.queue
    on conflict do nothing
)
select id::text from next;
