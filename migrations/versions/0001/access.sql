-- Who may use the console and the HTTP API. Only postroom_auth reaches these tables, and it reaches
-- no messages. In all of them a null tenant means every tenant.

create table postroom.account (
    id            uuid primary key default gen_random_uuid(),
    email         text not null constraint one_account_per_email unique,
    -- Null for an account that signs in only through an identity provider.
    password_hash text,
    sso_issuer    text,
    sso_subject   text,
    -- Changes with the password. A session is good only while it carries the current one.
    stamp         uuid not null default gen_random_uuid(),
    -- Set when an admin of this one tenant chose the password. They can sign in as the account, so
    -- it must hold nothing beyond their tenant.
    confined_to   text,
    created_at    timestamptz not null default now(),
    signed_in_at  timestamptz,
    constraint one_account_per_identity unique (sso_issuer, sso_subject),
    constraint can_sign_in check (password_hash is not null or (sso_issuer, sso_subject) is not null)
);

create table postroom.account_grant (
    operator uuid not null references postroom.account on delete cascade,
    tenant   text,
    role     text not null check (role in ('viewer', 'operator', 'admin')),
    constraint one_role_per_scope unique nulls not distinct (operator, tenant)
);

create table postroom.api_key (
    id         uuid primary key default gen_random_uuid(),
    name       text not null,
    hash       bytea not null unique,
    hint       text not null,
    tenant     text,
    role       text not null check (role in ('viewer', 'operator', 'admin', 'sender')),
    -- What a sender may name. Empty means anything.
    sources    text[] not null,
    consumers  text[] not null,
    created_by text not null,
    created_at timestamptz not null default now(),
    used_at    timestamptz
);

-- Every name that any replica has served as a webhook or broker source. No key may post under one.
create table postroom.reserved_source (
    name text primary key
);

create table postroom.session (
    hash       bytea primary key,
    data       bytea not null,
    expires_at timestamptz not null
);
create index on postroom.session (expires_at);

-- Browsers in which an operator has signed in. Each has a throttle that strangers cannot use up.
create table postroom.device (
    hash       bytea primary key,
    operator   uuid not null references postroom.account on delete cascade,
    expires_at timestamptz not null
);
create index on postroom.device (operator);

create table postroom.password_attempt (
    bucket     bytea primary key,
    attempts   integer not null,
    expires_at timestamptz not null
);
create index on postroom.password_attempt (expires_at);

do $$
declare
    name text;
begin
    foreach name in array array[
        'account', 'account_grant', 'api_key', 'reserved_source', 'session', 'device', 'password_attempt'
    ] loop
        execute format('alter table postroom.%I enable row level security', name);
        execute format('create policy auth on postroom.%I to postroom_auth using (true)', name);
        execute format('grant select, insert, update, delete on postroom.%I to postroom_auth', name);
    end loop;
end
$$;
