-- A pause stops claims for a tenant, a queue, or one tenant's share of a queue. It never stops accept.

create table postroom.pause (
    tenant text collate "C",
    kind   text collate "C",
    queue  text collate "C",
    actor  text not null default coalesce(postroom.setting('actor'), session_user),
    reason text not null,
    since  timestamptz not null default clock_timestamp(),
    until  timestamptz,
    constraint pause_once unique nulls not distinct (tenant, kind, queue),
    constraint pause_has_scope check ((kind is null) = (queue is null) and (tenant is not null or queue is not null))
);

call postroom.isolate('postroom.pause');
-- A pause of a whole queue affects every tenant, so each may read it.
create policy console_shared on postroom.pause for select to postroom_console
    using (tenant is null and postroom.current_tenant() is not null);
create policy overview_shared on postroom.pause for select to postroom_overview
    using (tenant is null and postroom.setting('tenants') is not null);

grant select, insert, update, delete on postroom.pause to postroom_console;
grant select on postroom.pause to postroom_overview;
