-- A table in a publication refuses updates and deletes unless it has a replica identity, and a publication
-- can be for all tables. The tables that have no primary key are identified by the whole row.

-- step: give delta a replica identity
alter table postroom.delta replica identity full;

-- step: give pause a replica identity
alter table postroom.pause replica identity full;

-- step: give account_grant a replica identity
alter table postroom.account_grant replica identity full;
