-- The stages of one round of an erasure. Each function that takes the erasure does one batch, and returns it with
-- the stage's cursor, which is null at the stage's end.

-- In order. The tables that are left out go with their messages, have a stage of their own, or stay.
create or replace function postroom.erasure_stages() returns text[]
language sql stable
return array['messages', 'incidents', 'alerts', 'unrouted', 'accounts']
    || array(
        select 'table ' || t.name from postroom.tenant_tables() t
        where t.name not in ('envelope', 'event', 'work', 'outcome', 'incident_part', 'unrouted', 'account_grant', 'pause', 'erasure')
          and t.name <> 'audit' and not starts_with(t.name, 'audit_')
        -- Counts move from `delta` to `history` and `total`, and in this order none can slip past.
        order by t.name collate "C"
    )
    || array['charts', 'runs', 'bookkeeping', 'audit', 'end'];

-- A handler that is running loses its lease, and so rolls back.
create or replace function postroom.erase_messages(x postroom.erasure) returns postroom.erasure
language plpgsql as $$
declare
    batch constant record := postroom.next_messages(x.tenant, x.after);
    ids uuid[];
begin
    x.after := batch.next;
    if batch.ids = '{}' then
        return x;
    end if;

    ids := array(select w.id from postroom.work w where w.id = any (batch.ids) for update skip locked)
        || array(select o.id from postroom.outcome o where o.id = any (batch.ids) for update skip locked);
    with gone as (
        delete from postroom.envelope e
        where e.id = any (array(select l.id from postroom.envelope l where l.id = any (ids) for update skip locked))
        returning e.id, e.kind
    )
    select coalesce(array_agg(id), '{}'), x.receipts + count(*) filter (where kind = 'receipt'), x.events + count(*) filter (where kind = 'event')
    into ids, x.receipts, x.events
    from gone;

    perform postroom.recount(x.tenant, s.kind, s.queue, s.state, null, count(*)::integer)
    from postroom.status s
    where s.id = any (ids)
    group by s.kind, s.queue, s.state;
    delete from postroom.work where id = any (ids);
    delete from postroom.outcome where id = any (ids);
    delete from postroom.event where id = any (ids);
    -- A review drops those that it holds itself, once it finds their messages gone.
    delete from postroom.watched_message
    where id = any (array(select w.id from postroom.watched_message w where w.id = any (ids) for update skip locked));

    x.again := true;
    x.locked := x.locked or cardinality(ids) < cardinality(batch.ids);
    return x;
end $$;

create or replace function postroom.erase_rows(x postroom.erasure, name text) returns postroom.erasure
language plpgsql as $$
declare
    -- This keeps a table with no key, whose rows all come at once, to the same size of batch.
    most constant integer := 2001;
    batch constant record := postroom.next_rows(name, x.tenant, nullif(x.after, '{}'));
    deleted bigint;
    remains boolean;
begin
    execute format(
        'delete from postroom.%1$I where ctid = any (array(select ctid from postroom.%1$I where %2$s limit %3$s for update skip locked))',
        name, batch.condition, most
    );
    get diagnostics deleted = row_count;
    execute format('select exists (select from postroom.%I where %s)', name, batch.condition) into remains;

    x.after := case when deleted = most then coalesce(x.after, '{}') else batch.next end;
    x.other_rows := x.other_rows + deleted;
    x.again := x.again or deleted > 0 or remains;
    x.locked := x.locked or remains and deleted < most;
    return x;
end $$;

create or replace function postroom.erase_traces(x postroom.erasure) returns postroom.erasure
language plpgsql as $$
declare
    changed constant bigint := case x.stage
        when 'incidents'   then postroom.erase_from_incident(x.tenant)
        when 'alerts'      then postroom.erase_from_old_alerts(x.tenant)
        when 'unrouted'    then postroom.erase_unrouted(x.tenant)
        when 'accounts'    then postroom.erase_accounts(x.tenant)
        when 'charts'      then postroom.erase_from_charts()
        when 'runs'        then postroom.erase_from_run(x.tenant)
        when 'bookkeeping' then postroom.erase_from_bookkeeping(x.tenant)
        when 'audit'       then postroom.erase_audit_text(x.tenant, null, 'erase_tenant', 1000)
    end;
begin
    x.after := case when changed > 0 then '{}'::text[] end;
    x.other_rows := x.other_rows + coalesce(changed, 0);
    x.again := x.again or x.after is not null;
    return x;
end $$;
