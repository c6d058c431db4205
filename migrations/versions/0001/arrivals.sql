-- Evidence of deliveries that came after a receipt's first. None of it changes the receipt.

create table postroom.duplicate (
    id       uuid primary key,
    count    bigint not null,
    first_at timestamptz not null,
    last_at  timestamptz not null,
    tenant   text collate "C" not null
);

create table postroom.conflict (
    id             uuid not null,
    at             timestamptz not null,
    number         integer not null,
    schema_version integer not null,
    size           integer not null,
    tenant         text collate "C" not null,
    event_type     text not null,
    content_type   text not null,
    hash           bytea not null,
    body           bytea,
    primary key (id, number)
);

call postroom.isolate('postroom.duplicate');
call postroom.isolate('postroom.conflict');
grant select on postroom.duplicate, postroom.conflict to postroom_console;
