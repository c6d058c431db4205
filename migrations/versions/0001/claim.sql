-- What `postroom.claim` remembers between calls.

-- Where the next claim starts its walk over the tenants.
create table postroom.turn (
    kind  text collate "C" not null,
    queue text collate "C" not null,
    after text collate "C" not null,
    primary key (kind, queue)
) with (fillfactor = 20);

alter table postroom.turn enable row level security;
