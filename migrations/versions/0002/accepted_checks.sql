-- The failing checks of `postroom doctor` that an admin has accepted.

-- step: create accepted_check
create table postroom.accepted_check (
    name    text primary key,
    finding text not null,                      -- the acceptance holds only while the check finds this
    actor   text not null,
    reason  text not null,
    since   timestamptz not null default clock_timestamp()
);

alter table postroom.accepted_check enable row level security;
create policy auth on postroom.accepted_check to postroom_auth using (true);
grant select, insert, update, delete on postroom.accepted_check to postroom_auth;
create policy overview on postroom.accepted_check for select to postroom_overview using (postroom.all_tenants());
grant select on postroom.accepted_check to postroom_overview;
