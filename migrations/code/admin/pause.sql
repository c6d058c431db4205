-- A pause stops claims for a tenant, a queue, or one tenant's share of a queue. It never stops accept.

create or replace view postroom.active_pause with (security_invoker) as
    select tenant, kind, queue, actor, reason, since, until from postroom.pause where until is null or until > statement_timestamp();

grant select on postroom.active_pause to postroom_console, postroom_overview;

create or replace function postroom.pauses_on(tenant text, kind text, queue text) returns setof postroom.active_pause
language sql stable
begin atomic
    select p.tenant, p.kind, p.queue, p.actor, p.reason, p.since, p.until from postroom.active_pause p
    where p.tenant = pauses_on.tenant and (p.queue is null or (p.kind, p.queue) = (pauses_on.kind, pauses_on.queue))
    union all
    select p.tenant, p.kind, p.queue, p.actor, p.reason, p.since, p.until from postroom.active_pause p
    where p.tenant is null and (p.kind, p.queue) = (pauses_on.kind, pauses_on.queue);
end;

grant execute on function postroom.pauses_on to postroom_console, postroom_overview;

-- Run as the console's role, these two reach the context's tenant and nothing else.
create or replace function postroom.pause(tenant text, kind text, queue text, reason text, until timestamptz) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    reason := postroom.checked_reason(reason, required => true);
    perform postroom.check_input(coalesce(
        postroom.time_problem('until', until),
        case when until <= clock_timestamp() then 'until must be in the future' end
    ));
    insert into postroom.pause as held (tenant, kind, queue, reason, until) values (tenant, kind, queue, reason, until)
    on conflict on constraint pause_once do update
        set actor = excluded.actor, reason = excluded.reason, since = excluded.since, until = excluded.until
        where held.actor = excluded.actor or held.until <= clock_timestamp();
    if not found then
        perform postroom.refuse('refused', format('%s has paused this already (%s); resume it first to replace that pause', p.actor, p.reason))
        from postroom.pause p
        where (p.tenant, p.kind, p.queue) is not distinct from (pause.tenant, pause.kind, pause.queue);
    end if;
    insert into postroom.audit (tenant, action, kind, queue, reason, detail)
    values (tenant, 'pause', kind, queue, reason, to_char(until at time zone 'UTC', '"until "YYYY-MM-DD HH24:MI:SS" UTC"'));
end $$;

create or replace function postroom.resume(tenant text, kind text, queue text) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform postroom.refuse('refused', 'the tenant is being erased, and stays paused until that has ended')
    from postroom.erasure x
    where x.tenant = resume.tenant and x.finished_at is null;
    delete from postroom.pause p
    where (p.tenant, p.kind, p.queue) is not distinct from (resume.tenant, resume.kind, resume.queue)
      and (p.until is null or p.until > clock_timestamp());
    if not found then
        perform postroom.refuse('refused', 'there is no such pause: it was lifted, has expired, or has another scope');
    end if;
    insert into postroom.audit (tenant, action, kind, queue) values (tenant, 'resume', kind, queue);
end $$;

grant execute on function postroom.pause, postroom.resume to postroom_console;

-- A whole queue spans all tenants, so these two belong to the role that works across them.
create or replace function postroom.pause_queue(kind text, queue text, reason text, until timestamptz) returns void
language sql security definer set search_path = pg_catalog, pg_temp
return postroom.pause(null, kind, queue, reason, until);

create or replace function postroom.resume_queue(kind text, queue text) returns void
language sql security definer set search_path = pg_catalog, pg_temp
return postroom.resume(null, kind, queue);

grant execute on function postroom.pause_queue, postroom.resume_queue to postroom_worker;
