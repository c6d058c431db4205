-- The names of consumers and sources, which are part of a receipt's identity.

-- step: create the tables of names
-- A former name, and how far its receipts have been moved to the new one.
create table postroom.renamed (
    what       text collate "C" not null constraint renamed_what check (what in ('consumer', 'source')),
    old_name   text collate "C" not null,
    new_name   text collate "C" not null,
    renamed_at timestamptz not null default clock_timestamp(),
    stage      text constraint renamed_stage check (stage in ('lines', 'backlog', 'history', 'charts')),  -- null once all is moved
    after      text[],                          -- the stage's cursor
    missed     boolean not null default false,  -- whether this round has passed over something that was locked
    moved      bigint not null default 0,
    stepped_at timestamptz not null default clock_timestamp(),
    primary key (what, old_name)
);

-- Each rename updates this one row, which is how a transaction finds out that its snapshot is older.
create table postroom.last_rename (
    only_row boolean primary key default true check (only_row),
    at       timestamptz
);
insert into postroom.last_rename (only_row) values (true);

-- What a name stood for when it was last started.
create table postroom.known_name (
    what     text collate "C" not null constraint known_name_what check (what in ('consumer', 'source')),
    name     text collate "C" not null,
    likeness text,                              -- equal for two names that may be one thing
    related  text[] collate "C" not null,       -- a source's consumers, or the others in a consumer's worker
    primary key (what, name)
);

alter table postroom.renamed enable row level security;
alter table postroom.last_rename enable row level security;
alter table postroom.known_name enable row level security;
