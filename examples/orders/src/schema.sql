create table if not exists orders (
    id     bigint generated always as identity primary key,
    tenant text not null,
    cents  bigint not null check (cents > 0),
    paid   bigint not null default 0
);
