-- Erasing the audit's free text, in a way that leaves its chains valid.

-- Returns the audit row that records an erasure of `subject`'s text, or with null of all the tenant's. It vouches only
-- for rows that are older than itself, so a new one is written if `newest` is not.
create or replace function postroom.text_erasure(tenant text, subject uuid, newest uuid) returns uuid
language plpgsql as $$
declare
    erasure uuid;
begin
    select a.id into erasure
    from postroom.audit a
    where a.action = 'erase_text' and a.id > newest
      and (a.tenant, a.subject) is not distinct from (text_erasure.tenant, text_erasure.subject)
    order by a.id
    limit 1;
    if not found then
        insert into postroom.audit (id, tenant, action, subject)
        select postroom.new_id(greatest(clock_timestamp(), a.at + interval '1 millisecond')), text_erasure.tenant,
               'erase_text', text_erasure.subject
        from postroom.audit a
        where a.id = newest
        returning audit.id into erasure;
    end if;
    return erasure;
end $$;

-- Blanks the free text of up to `max_rows` of a tenant's audit rows, and returns how many. With `about`, it takes only
-- those whose subject, result or own id is listed, and `tenant` may be null. Rows of `spared_action` keep their text.
create or replace function postroom.erase_audit_text(tenant text, about uuid[], spared_action text, max_rows integer default 1000)
returns integer
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    batch uuid[];
    part record;
    erasure uuid;
begin
    if about is null then
        batch := array(
            select a.id from postroom.audit a
            where a.tenant = erase_audit_text.tenant and a.action is distinct from spared_action
              and coalesce(a.message_id, a.reason, a.request_id, a.detail) is not null
            order by a.id
            limit max_rows
        );
    else
        -- `offset 0` keeps the planner from reading the tenant's whole audit.
        batch := array(
            select a.id
            from (
                select m.id, m.tenant, m.action, coalesce(m.message_id, m.reason, m.request_id, m.detail) as text
                from postroom.audit m
                where m.subject = any (about) or m.result = any (about) or m.id = any (about)
                offset 0
            ) a
            where a.tenant is not distinct from erase_audit_text.tenant and a.action is distinct from spared_action
              and a.text is not null
            limit max_rows
        );
    end if;

    -- Each row is now either sealed, or kept from the sealer until this commits.
    perform from postroom.audit_unsealed u where u.id = any (batch) order by u.id for update;

    for part in
        with blanked as (
            update postroom.audit a set message_id = null, reason = null, request_id = null, detail = null
            where a.id = any (batch)
            returning a.id, case
                when a.subject = any (about) then a.subject
                when a.result = any (about) then a.result
                when a.id = any (about) then a.id
            end as subject
        )
        select b.subject, array_agg(b.id order by b.id desc) as ids from blanked b group by b.subject
    loop
        erasure := postroom.text_erasure(tenant, part.subject, part.ids[1]);
        update postroom.audit_seal s set salt = null, erased_by = erasure where s.id = any (part.ids) and s.salt is not null;
    end loop;
    return cardinality(batch);
end $$;
