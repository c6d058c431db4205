-- Counts of the messages that a consumer of a source did not want, and that were therefore not stored for it.

-- step: create unwanted
create table postroom.unwanted (
    source    text collate "C" not null,
    consumer  text collate "C" not null,
    total     bigint not null,
    last_type text not null,
    last_at   timestamptz not null,
    primary key (source, consumer)
);

-- These rows have no tenant, so only those who may see every tenant may see them.
alter table postroom.unwanted enable row level security;
create policy overview on postroom.unwanted for select to postroom_overview using ((select postroom.all_tenants()));
grant select on postroom.unwanted to postroom_overview;
