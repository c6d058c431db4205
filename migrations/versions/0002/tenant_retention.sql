-- Retention that differs by tenant.

-- step: create the tables of retention
-- Null leaves a setting to the workers' configuration. For "never" it holds a thousand years.
create table postroom.tenant_retention (
    tenant              text collate "C" primary key,
    version             bigint not null,
    purge_after         interval,
    drop_receipts_after interval,
    drop_events_after   interval,
    records_since       timestamptz                 -- as in `installation`, for what the tenant's own setting has dropped
);

call postroom.isolate('postroom.tenant_retention');
grant select on postroom.tenant_retention to postroom_console;

-- How far retention has come, for one task and one age. Without it, each batch would read again all the old messages
-- of the tenants that keep theirs for longer.
create table postroom.retention_cursor (
    task       text not null,
    age        interval not null,
    own        boolean not null,                    -- whether it serves the tenants that have set this age, or those that have set none
    after      timestamptz not null default '-infinity',
    passed     bigint not null default 0,           -- the messages that it has left in place since it last started over
    restart_at timestamptz,
    primary key (task, age, own)
) with (fillfactor = 20);

alter table postroom.retention_cursor enable row level security;
