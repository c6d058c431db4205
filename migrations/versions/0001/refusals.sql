-- Refused requests, by hour of the day. Each row is used again a day later, so the table never grows.

create table postroom.refusal (
    source  text collate "C" not null,
    reason  text collate "C" not null,
    hour    integer not null,
    latest  bigint not null,                    -- in the hour of `last_at`
    total   bigint not null,
    last_at timestamptz not null,
    primary key (source, reason, hour)
);

-- These rows have no tenant, so only those who may see every tenant may see them.
alter table postroom.refusal enable row level security;
create policy overview on postroom.refusal for select to postroom_overview using ((select postroom.all_tenants()));
grant select on postroom.refusal to postroom_overview;
