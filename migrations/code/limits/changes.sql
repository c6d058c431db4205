-- Setting and lifting limits.

-- `seen` is 0 where there is no limit yet. With neither a rate nor a concurrency, the limit is lifted.
-- Run as the console's role, it reaches the context's tenant and nothing else.
create or replace function postroom.set_limit(
    tenant text, kind text, queue text, seen bigint, rate_count integer, rate_seconds integer, concurrency integer, described text,
    endpoint uuid
) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
#variable_conflict use_variable
declare
    lifts constant boolean := rate_count is null and concurrency is null;
begin
    if seen = 0 and not lifts then
        insert into postroom.claim_limit (tenant, kind, queue, endpoint, rate_count, rate_seconds, concurrency)
        values (tenant, kind, queue, endpoint, rate_count, rate_seconds, concurrency)
        on conflict do nothing;
    elsif lifts then
        delete from postroom.claim_limit l
        where (l.queue, l.kind, l.version) = (queue, kind, seen) and (l.tenant, l.endpoint) is not distinct from (tenant, endpoint);
    else
        update postroom.claim_limit l
        set rate_count = rate_count, rate_seconds = rate_seconds, concurrency = concurrency,
            version = l.version + 1, actor = default, changed_at = default
        where (l.queue, l.kind, l.version) = (queue, kind, seen) and (l.tenant, l.endpoint) is not distinct from (tenant, endpoint);
    end if;

    if not found then
        perform postroom.refuse('refused', coalesce(
            (
                select format('%s has changed this limit, which is now at version %s; look at it again', l.actor, l.version)
                from postroom.claim_limit l
                where (l.queue, l.kind) = (queue, kind) and (l.tenant, l.endpoint) is not distinct from (tenant, endpoint)
            ),
            'there is no such limit: it was lifted, or was never set'
        ));
    end if;
    insert into postroom.audit (tenant, action, subject, kind, queue, detail) values (tenant, 'set_limit', endpoint, kind, queue, described);
end $$;

grant execute on function postroom.set_limit to postroom_console;

-- A default spans all tenants, so this belongs to the role that works across them.
create or replace function postroom.set_default_limit(
    kind text, queue text, seen bigint, rate_count integer, rate_seconds integer, concurrency integer, described text
) returns void
language sql security definer set search_path = pg_catalog, pg_temp
return postroom.set_limit(null, kind, queue, seen, rate_count, rate_seconds, concurrency, described, null);

grant execute on function postroom.set_default_limit to postroom_worker;
