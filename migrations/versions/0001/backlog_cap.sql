-- Optional backpressure: the most unfinished receipts that a tenant may have.

create table postroom.backlog_cap (
    tenant text collate "C" primary key,
    cap    bigint not null
);

call postroom.isolate('postroom.backlog_cap');
grant select, insert, update, delete on postroom.backlog_cap to postroom_console;
