-- Recovery runs: one action over a frozen set of (id, version), as an operator sees and steers them.

create table postroom.run (
    id          uuid primary key,
    action      text not null constraint run_action check (action in ('requeue', 'replay', 'discard')),
    kind        text not null,
    state       text not null default 'draft'
                constraint run_state check (state in ('draft', 'running', 'paused', 'stopped', 'cancelled', 'finished')),
    actor       text not null,                  -- who started it, or last resumed it
    channel     text not null,
    credential  uuid,                           -- their operator or key; null if they hold the database URL
    reason      text,
    cause       text,
    target      text,
    tenants     text[] not null,
    queues      text[] not null,
    frozen      bigint not null,
    wave        integer not null default 0,
    wave_size   integer,                        -- null when the next wave is a sample
    watched     boolean not null default false, -- whether upkeep still has something to do for it
    stop_reason text,
    created_at  timestamptz not null default clock_timestamp(),
    changed_at  timestamptz not null default clock_timestamp()
);

create index run_watched on postroom.run (id) where watched;
create index run_draft on postroom.run (created_at) where state = 'draft';

-- waiting -> released -> started -> retrying -> completed, dead_again or changed
create table postroom.run_item (
    run     uuid not null,
    id      uuid not null,
    version bigint not null,
    rank    integer not null,                   -- by age within its tenant, so waves take turns
    wave    integer,
    failed  boolean not null default false,     -- whether its first attempt in this run did
    tenant  text collate "C" not null,
    queue   text collate "C" not null,
    status  text collate "C" not null default 'waiting',
    result  uuid,
    primary key (run, id)
);

create index run_item_by_status on postroom.run_item (run, status, rank, id);
create index run_item_by_wave on postroom.run_item (run, wave) where wave is not null;

alter table postroom.run enable row level security;
create policy overview on postroom.run for select to postroom_overview
    using (postroom.all_tenants() or tenants <@ postroom.listed_tenants());
call postroom.isolate('postroom.run_item');

grant select on postroom.run, postroom.run_item to postroom_overview;
grant select, insert (run, id, version, rank, tenant, queue), update (status, result) on postroom.run_item to postroom_console;
