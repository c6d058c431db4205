-- A message that is discarded from behind its key's head leaves a gap in the line, until the head has passed it.

-- step: create key_gap
create table postroom.key_gap (
    tenant text collate "C" not null,
    kind   text collate "C" not null constraint key_gap_kind check (kind in ('receipt', 'event')),
    queue  text collate "C" not null,
    key    text collate "C" not null,
    place  bigint not null,
    primary key (tenant, key, kind, queue, place)
);

call postroom.isolate('postroom.key_gap');
grant select, insert, delete on postroom.key_gap to postroom_console;
grant select on postroom.key_gap to postroom_overview;
