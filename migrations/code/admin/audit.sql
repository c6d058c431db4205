-- What an audit row requires.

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
