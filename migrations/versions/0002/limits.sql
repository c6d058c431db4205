-- A limit is a rate or a concurrency for one tenant's messages in one queue, or for one of its endpoints.

-- step: create the tables of limits
-- A row without a tenant is the queue's default. A tenant's own row overrides it, field by field.
create table postroom.claim_limit (
    tenant       text collate "C",
    kind         text collate "C" not null constraint claim_limit_kind check (kind in ('receipt', 'event')),
    queue        text collate "C" not null,
    endpoint     uuid,
    id           uuid primary key default postroom.new_id(),
    version      bigint not null default 1,
    rate_count   integer,
    rate_seconds integer,
    concurrency  integer,
    actor        text not null default coalesce(postroom.setting('actor'), session_user),
    changed_at   timestamptz not null default clock_timestamp(),
    constraint claim_limit_once unique nulls not distinct (tenant, kind, queue, endpoint),
    constraint claim_limit_rate_is_whole check ((rate_count is null) = (rate_seconds is null))
);

create index claim_limit_by_queue on postroom.claim_limit (queue, kind);

-- What a limited tenant or endpoint has used. A claim holds the row's lock while it counts and leases.
create table postroom.limit_use (
    tenant      text collate "C" not null,
    kind        text collate "C" not null constraint limit_use_kind check (kind in ('receipt', 'event')),
    queue       text collate "C" not null,
    endpoint    uuid,
    spent_until timestamptz,                    -- each start moves it on by one interval of the rate
    backlogged  boolean not null default false, -- more was due after the last claim
    held_at     timestamptz,                    -- when a claim last used all the room and left messages behind
    id          uuid primary key default postroom.new_id(),
    constraint limit_use_once unique nulls not distinct (tenant, kind, queue, endpoint)
) with (fillfactor = 50);

call postroom.isolate('postroom.claim_limit');
call postroom.isolate('postroom.limit_use');
create policy console_shared on postroom.claim_limit for select to postroom_console
    using (tenant is null and postroom.current_tenant() is not null);
create policy overview_shared on postroom.claim_limit for select to postroom_overview
    using (tenant is null and postroom.setting('tenants') is not null);

grant select, insert, update, delete on postroom.claim_limit to postroom_console;
grant select on postroom.claim_limit to postroom_overview;
grant select on postroom.limit_use to postroom_console, postroom_overview;
