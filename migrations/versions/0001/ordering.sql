-- Joining a queue, in order where there is a key. Only a key's head can be claimed; the others are
-- parked at numbered places. The key's row is the lock between writers and the finishing head, which
-- holds at every isolation level, and makes a key's order the order of commits.

create table postroom.ordering (
    tenant     text collate "C" not null,
    kind       text collate "C" not null,
    queue      text collate "C" not null,
    key        text collate "C" not null,
    head       uuid not null,
    head_place bigint not null default 0,
    last_place bigint not null default 0,
    primary key (key, tenant, kind, queue)
) with (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);

call postroom.isolate('postroom.ordering');
grant select, insert, update, delete on postroom.ordering to postroom_console;
grant select on postroom.ordering to postroom_overview;
