-- step: create login_grant
-- One right of a narrow login. A row counts only while both `role` and `login` fit the catalog. The name alone would
-- pass to a login that is created again, and a dropped login's number can be another's after a restore.
create table postroom.login_grant (
    what  text collate "C" not null constraint login_grant_what check (what in ('accept', 'consume', 'relay', 'emit')),
    name  text collate "C" not null,            -- the source, consumer or destination, by its current name; empty for emit
    login text collate "C" not null,
    role  regrole not null,
    primary key (what, name, login)
);

alter table postroom.login_grant enable row level security;
