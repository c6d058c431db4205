-- Who did what, and why. A row commits with its action. No runtime role can change or delete one, and
-- it names its actor and message in text, so it outlives both.

create table postroom.audit (
    id             uuid primary key default postroom.new_id(),
    at             timestamptz not null default clock_timestamp(),
    tenant         text collate "C",
    actor          text collate "C" not null default coalesce(postroom.setting('actor'), session_user),
    channel        text not null default coalesce(postroom.setting('channel'), 'library')
                   constraint audit_channel check (channel in ('console', 'api', 'cli', 'library')),
    action         text collate "C" not null,
    subject        uuid,                        -- the message acted on
    kind           text,
    queue          text,
    message_id     text,
    version_before bigint,
    version_after  bigint,
    reason         text,
    request_id     text collate "C",
    result         uuid,                        -- the message that a replay made
    run            uuid,
    detail         text
);

create index audit_by_tenant on postroom.audit (tenant, id);
create index audit_by_actor on postroom.audit (actor, id);
create index audit_by_action on postroom.audit (action, id);
create index audit_by_subject on postroom.audit (subject) where subject is not null;
create index audit_by_result on postroom.audit (result) where result is not null;
create unique index audit_request_once on postroom.audit (tenant, request_id) where request_id is not null;

call postroom.isolate('postroom.audit');
create policy auth on postroom.audit to postroom_auth using (subject is null and kind is null and run is null);

grant select on postroom.audit to postroom_console, postroom_overview, postroom_auth;
grant insert (
    tenant, action, subject, kind, queue, message_id, version_before, version_after, reason, request_id, result, run, detail
) on postroom.audit to postroom_console;
grant insert (tenant, actor, channel, action, reason, detail) on postroom.audit to postroom_auth;
