-- Erasing a tenant.

-- step: create erasure
-- A tenant that is erased or being erased. Its messages are refused for as long as it has a row.
create table postroom.erasure (
    tenant       text collate "C" primary key,
    actor        text not null,
    channel      text not null,
    reason       text,                          -- until the audit has it
    started_at   timestamptz not null default clock_timestamp(),
    finished_at  timestamptz,
    messages     bigint not null,               -- how many it had at the start
    receipts     bigint not null default 0,     -- this and the next two count what is gone
    events       bigint not null default 0,
    other_rows   bigint not null default 0,
    stage        text,                          -- null once it is finished
    after        text[],                        -- the stage's cursor
    again        boolean not null default true, -- whether another round must follow this one
    locked       boolean not null default false, -- whether this round has passed over a locked row
    awaited      text[],                        -- the virtual transactions that must end before the next round
    awaited_pids integer[] not null default '{}',
    due_at       timestamptz not null default clock_timestamp()
) with (fillfactor = 50);

call postroom.isolate('postroom.erasure');
grant select on postroom.erasure to postroom_console;

-- step: let an unrouted delivery name its tenant
-- Null unless a broker named it, or the delivery has since been accepted.
alter table postroom.unrouted add column tenant text collate "C";

-- step: index unrouted deliveries by tenant
create index concurrently unrouted_by_tenant on postroom.unrouted (tenant, id) where tenant is not null;

-- step after code: fill in the tenants of assigned deliveries
update postroom.unrouted u
set tenant = a.tenant
from postroom.audit a
where a.action = 'assign_unrouted' and u.id::text = split_part(a.detail, ' ', 2) and u.tenant is null;
