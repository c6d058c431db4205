-- Which consumers and destinations exist, and which workers serve them now.
-- `handles` lists event types as [{"type": "order.paid", "version": 2}]. An entry without a version
-- stands for all of that type's versions, and null for every type.

create table postroom.queue (
    kind    text collate "C" not null,
    name    text collate "C" not null,
    handles jsonb,                              -- as declared by the worker that started last
    primary key (kind, name)
);

create table postroom.worker (
    kind       text collate "C" not null,
    queue      text collate "C" not null,
    name       text collate "C" not null,
    build      text,
    handles    jsonb,
    started_at timestamptz not null,
    seen_at    timestamptz not null,
    primary key (kind, queue, name)
) with (fillfactor = 50);

-- These belong to no tenant. They hold nothing of any tenant's, and show under any context.
alter table postroom.queue enable row level security;
alter table postroom.worker enable row level security;
create policy console on postroom.queue for select to postroom_console using (postroom.current_tenant() is not null);
create policy console on postroom.worker for select to postroom_console using (postroom.current_tenant() is not null);
create policy overview on postroom.queue for select to postroom_overview using (postroom.setting('tenants') is not null);
create policy overview on postroom.worker for select to postroom_overview using (postroom.setting('tenants') is not null);
grant select on postroom.queue, postroom.worker to postroom_console, postroom_overview;
