-- The portal, in which a tenant's own people manage its endpoints. Its role reads the two tables below, and no other.

-- step: create the portal's sessions
-- A link, and once it is used the session that it began.
create table postroom.portal_session (
    tenant     text collate "C" not null,
    token_hash bytea not null,
    entered    boolean not null default false,
    expires_at timestamptz not null,
    primary key (tenant, token_hash)
);

create unique index portal_session_by_token on postroom.portal_session (token_hash);
create index portal_session_by_age on postroom.portal_session (expires_at);
alter table postroom.portal_session enable row level security;

create policy portal on postroom.endpoint for select to postroom_portal using (tenant = postroom.current_tenant());
create policy portal on postroom.answer for select to postroom_portal using (tenant = postroom.current_tenant() and endpoint is not null);
create policy portal on postroom.endpoint_destination for select to postroom_portal using (postroom.current_tenant() is not null);

grant select on postroom.endpoint_destination, postroom.answer to postroom_portal;
grant select (
    tenant, id, destination, version, url, origin, description, event_types, header_names, old_secret_until, created_at,
    disabled_at, disabled_why, failing_since, probe_at, removed_at
) on postroom.endpoint to postroom_portal;

-- step: let the audit name the portal as a channel
alter table postroom.audit
    drop constraint audit_channel,
    add constraint audit_channel check (channel in ('console', 'api', 'cli', 'library', 'portal')) not valid;

-- step after code: validate the audit's channels
alter table postroom.audit validate constraint audit_channel;
