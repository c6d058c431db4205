-- Optional backpressure: the most unfinished receipts that a tenant may have.

-- How many more a tenant may have, or null if it has no cap. It takes no lock, so accepts that are in flight
-- together can each take the last place.
create or replace function postroom.backlog_room(tenant text) returns bigint
language plpgsql as $$
declare
    cap bigint;
begin
    select b.cap into cap from postroom.backlog_cap b where b.tenant = backlog_room.tenant;
    if not found then
        return null;
    end if;
    return cap - (
        select coalesce(sum(c.pending + c.processing + c.retryable), 0)
        from postroom.counts c
        where c.tenant = backlog_room.tenant and c.kind = 'receipt'
    );
end $$;

-- Null lifts the cap.
create or replace function postroom.set_backlog_cap(cap bigint) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform postroom.check_input(case when cap < 1 then 'cap must be 1 or more' end);
    if cap is null then
        delete from postroom.backlog_cap b where b.tenant = postroom.current_tenant();
    else
        insert into postroom.backlog_cap (tenant, cap) values (postroom.current_tenant(), cap)
        on conflict (tenant) do update set cap = excluded.cap;
    end if;
    insert into postroom.audit (tenant, action, detail)
    values (postroom.current_tenant(), 'set_backlog_cap', coalesce(cap::text, 'none'));
end $$;

grant execute on function postroom.set_backlog_cap to postroom_console;
