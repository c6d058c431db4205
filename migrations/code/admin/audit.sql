-- What an audit row requires, and how its actor is looked up.

-- Returns the reason without surrounding blanks, or null if it is blank and not required.
create or replace function postroom.checked_reason(reason text, required boolean) returns text
language plpgsql as $$
begin
    reason := nullif(btrim(reason, E' \t\r\n'), '');
    if required or reason is not null then
        perform postroom.check_input(postroom.name_problem('reason', reason, 2000));
    end if;
    return reason;
end $$;

grant execute on function postroom.checked_reason to postroom_console, postroom_auth;

-- The ways in which the audit spells an actor, whatever the case of ASCII letters and the spaces around the name. Under
-- a policy, the index on that expression could not be used.
create or replace function postroom.spellings_of(actor text) returns text[]
language plpgsql stable security definer set search_path = pg_catalog, pg_temp as $$
declare
    wanted constant text := lower(btrim(actor collate "C"));
    spellings text[] := '{}';
    spelling text := '';
begin
    loop
        select a.actor into spelling from postroom.audit a
        where lower(btrim(a.actor)) = wanted and a.actor > spelling
        order by lower(btrim(a.actor)), a.actor
        limit 1;
        exit when not found;
        spellings := spellings || spelling;
    end loop;
    return spellings;
end $$;

grant execute on function postroom.spellings_of to postroom_console, postroom_overview;
