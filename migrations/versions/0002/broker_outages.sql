-- A row for each source that cannot reach its broker. Any replica that does reach it deletes the row.

-- step: create the table of broker outages
create table postroom.broker_outage (
    source  text collate "C" primary key,
    since   timestamptz not null,
    seen_at timestamptz not null,
    error   text not null
);

alter table postroom.broker_outage enable row level security;
