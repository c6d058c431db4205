-- Alerts are events of the tenant _global. Each target is a destination, so it has its own order and retries.

create or replace function postroom.alert_destination(target text) returns text
language sql immutable
return 'alert:' || target;

grant execute on function postroom.alert_destination to postroom_overview;

-- Returns the target's destination. The targets are in the database, since the worker that opens an incident may not
-- be one that sends alerts.
create or replace function postroom.register_alert_target(name text, service text, types text[], console_url text) returns text
language sql security definer set search_path = pg_catalog, pg_temp
begin atomic
    insert into postroom.alert_target (name, service, types, console_url) values (name, service, types, console_url)
    on conflict on constraint alert_target_pkey do update
        set service = excluded.service, types = excluded.types, console_url = excluded.console_url, seen_at = excluded.seen_at;
    select postroom.alert_destination(name);
end;

-- A target outlasts a restart of its replicas, and lapses an hour after it has left their configuration.
create or replace view postroom.active_alert_target with (security_invoker) as
    select name, postroom.alert_destination(name) as destination, service, types, console_url, latest
    from postroom.alert_target
    where seen_at > now() - interval '1 hour';

grant select on postroom.active_alert_target to postroom_overview;

create or replace function postroom.emit_alert(target text, event_type text, subject uuid, payload jsonb) returns uuid
language plpgsql as $$
declare
    event constant uuid := postroom.emit(
        '_global', 'incident', subject::text, event_type, payload::json, destination => postroom.alert_destination(target)
    );
begin
    update postroom.alert_target set latest = event where name = target;
    return event;
end $$;

-- Tells one target of an incident. It reads as a viewer of all tenants, so it gets no error text.
create or replace function postroom.alert(incident uuid, target text, event_type text) returns void
language plpgsql as $$
begin
    perform set_config('postroom.tenants', '*', true), set_config('postroom.operated', '', true);
    perform postroom.emit_alert(t.name, event_type, s.id, jsonb_strip_nulls(jsonb_build_object(
        'id', s.id, 'type', s.type, 'state', case when s.unresolved then 'open' else 'resolved' end, 'title', s.title,
        'url', t.console_url || '/incidents/' || s.id, 'cause', s.cause, 'source', s.source, 'run', s.run,
        case s.kind when 'receipt' then 'consumer' else 'destination' end, s.queue,
        'tenant_count', s.tenant_count, 'tenants', s.tenants, 'message_count', s.message_count, 'builds', s.builds,
        'started_at', s.started_at, 'resolved_at', s.resolved_at
    )))
    from postroom.incident_summary s, postroom.active_alert_target t
    where s.id = incident and t.name = target;
end $$;

-- Sends what each target has not been told yet.
create or replace function postroom.send_alerts() returns void
language plpgsql set timezone = 'UTC' as $$
declare
    due record;
begin
    update postroom.alert_target t set seen_at = now()
    where t.seen_at < now() - interval '1 minute'
      and exists (select from postroom.live_worker w where (w.kind, w.queue) = ('event', postroom.alert_destination(t.name)));

    for due in
        update postroom.incident set snoozed_until = null, version = version + 1
        where resolved_at is null and snoozed_until <= now()
        returning id, alerted
    loop
        perform postroom.alert(due.id, target, 'incident.reminder') from unnest(due.alerted) target;
    end loop;

    for due in
        select i.id, t.name
        from postroom.incident i
        join postroom.active_alert_target t on i.type = any (t.types) and t.name <> all (i.alerted)
        where i.resolved_at is null and i.opened_at is not null and i.snoozed_until is null
          -- A target that is in trouble is not told of it through itself.
          and (i.kind, i.queue) is distinct from ('event', t.destination)
        order by i.id
    loop
        perform postroom.alert(due.id, due.name, 'incident.opened');
        update postroom.incident set alerted = alerted || due.name where id = due.id;
    end loop;

    for due in select id, alerted from postroom.incident where alerted <> '{}' and resolved_at is not null loop
        perform postroom.alert(due.id, target, 'incident.resolved') from unnest(due.alerted) target;
        update postroom.incident set alerted = '{}' where id = due.id;
    end loop;
end $$;

-- Returns the id of the event.
create or replace function postroom.test_alert(name text) returns uuid
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    test constant uuid := postroom.new_id();
    target record;
begin
    select t.destination, t.console_url into target from postroom.active_alert_target t where t.name = test_alert.name;
    if not found then
        perform postroom.refuse('not_found', 'there is no such alert target');
    end if;
    insert into postroom.audit (action, kind, queue) values ('test_alert', 'event', target.destination);
    return postroom.emit_alert(name, 'alert.test', test, jsonb_build_object(
        'id', test, 'title', format('A test by %s', postroom.setting('actor')), 'url', target.console_url || '/incidents'
    ));
end $$;

grant execute on function postroom.register_alert_target, postroom.test_alert to postroom_worker;
