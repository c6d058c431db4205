-- The audit's hash chains, which docs/audit.md specifies. They lie beside the audit, so that sealing rewrites no row.

-- step: create the tables of the audit's seal
create table postroom.audit_unsealed (
    id     uuid primary key,
    tenant text collate "C"
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

create table postroom.audit_seal (
    place       bigint not null,               -- in the tenant's chain, from 1
    number      bigint not null unique,        -- among all sealed rows, from 1
    sealed_at   timestamptz not null,
    id          uuid not null unique,          -- the audit row
    erased_by   uuid,                          -- the audit row that records the erasure of its free text
    tenant      text collate "C" not null,     -- empty for the chain of the rows of no tenant
    salt        bytea,                         -- goes with the text, so that the digest confirms no guess at it
    text_digest bytea,
    hash        bytea not null,
    primary key (tenant, place)
);

-- The hash over all chains. Its row is the sealer's lock.
create table postroom.audit_head (
    only_row  boolean primary key default true check (only_row),
    rows      bigint not null,
    hash      text not null,
    sealed_at timestamptz
);
insert into postroom.audit_head (rows, hash) values (0, repeat('0', 64));

-- Only the latest signed checkpoint is kept. An earlier one would vouch for a chain that was cut back to it.
create table postroom.audit_checkpoint (
    only_row     boolean primary key default true check (only_row),
    rows         bigint not null,
    hash         text not null,
    sealed_at    timestamptz not null,
    signed_since timestamptz not null,
    public_key   text not null,
    signature    text not null
);

call postroom.isolate('postroom.audit_unsealed');
call postroom.isolate('postroom.audit_seal');
grant select on postroom.audit_unsealed, postroom.audit_seal to postroom_overview;
grant select (tenant, id, erased_by) on postroom.audit_seal to postroom_console;

alter table postroom.audit_head enable row level security;
alter table postroom.audit_checkpoint enable row level security;
create policy overview on postroom.audit_head for select to postroom_overview using (postroom.all_tenants());
create policy overview on postroom.audit_checkpoint for select to postroom_overview using (postroom.all_tenants());
create policy auth on postroom.audit_checkpoint to postroom_auth using (true);
grant select on postroom.audit_head, postroom.audit_checkpoint to postroom_overview;
grant select, insert, update on postroom.audit_checkpoint to postroom_auth;

-- step: record the login of new audit rows, and put them in line to be sealed
-- The default comes second, so that earlier rows have no login. No role is granted the column.
alter table postroom.audit add column login text collate "C";
alter table postroom.audit alter column login set default session_user;
create trigger await_seal after insert on postroom.audit
    referencing new table as added for each statement execute function postroom.await_seal();

-- step: put the earlier audit rows in line to be sealed
with batch as (
    select id, tenant from postroom.audit
    where id > coalesce($1::text::uuid, postroom.first_id('epoch'))
    order by id
    limit 10000
), queued as (
    insert into postroom.audit_unsealed (id, tenant) select id, tenant from batch on conflict do nothing
)
select id::text from batch order by batch.id desc limit 1;

-- step: index the audit rows that have free text
create index concurrently audit_with_text on postroom.audit (tenant, id)
where coalesce(message_id, reason, request_id, detail) is not null;

-- step: index the audit's readings
create index concurrently audit_readings on postroom.audit (coalesce(tenant, ''), actor, subject, id)
where action ~ '^(view|search|export)_';

-- step: index the spellings of the audit's actors
create index concurrently audit_by_spelling on postroom.audit (lower(btrim(actor)), actor);
