-- Webhook sources that belong to one tenant, and the configured sources that they are made from.

-- step: create source_template
-- What a command needs to know about a source with `per_tenant`, since it has no configuration.
create table postroom.source_template (
    name               text collate "C" primary key,
    secret_form        text not null
                       constraint source_template_secret_form check (secret_form in ('text', 'base64', 'hex', 'public_key')),
    sender_sets_secret boolean not null,
    url_prefix         text not null            -- an address is this and a token
);

alter table postroom.source_template enable row level security;

-- step: create tenant_source
create table postroom.tenant_source (
    tenant           text collate "C" not null,
    id               uuid not null default postroom.new_id(),
    token            uuid not null default gen_random_uuid(),
    version          bigint not null default 1,
    created_at       timestamptz not null default clock_timestamp(),
    old_secret_until timestamptz,
    last_delivery_at timestamptz,
    last_refused_at  timestamptz,
    last_refusal     text,
    template         text collate "C" not null, -- follows a rename
    name             text collate "C" not null,
    source           text collate "C" not null, -- part of its receipts' identity, so it never changes
    secret           postroom.encrypted,        -- null until the sender has issued it
    old_secret       postroom.encrypted,
    has_secret       boolean not null generated always as (secret is not null) stored,
    primary key (tenant, id),
    constraint tenant_source_named_once unique (tenant, template, name),
    constraint tenant_source_token_once unique (token)
);

create index tenant_source_by_age on postroom.tenant_source (id);

call postroom.isolate('postroom.tenant_source');
grant select, delete, insert (tenant, template, name, source, secret), update (version, secret, old_secret, old_secret_until)
on postroom.tenant_source to postroom_console;
grant select (
    tenant, id, token, version, created_at, old_secret_until, last_delivery_at, last_refused_at, last_refusal, template, name,
    source, has_secret
) on postroom.tenant_source to postroom_overview;
