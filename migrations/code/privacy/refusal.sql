-- Refusing an erased tenant's messages. The statement that inserts an envelope looks in `erasure` itself, so these
-- are called only once something has not been stored.

create or replace function postroom.is_erased(tenant text) returns boolean
language sql stable
return exists (select from postroom.erasure x where x.tenant = is_erased.tenant);

create or replace function postroom.erased_problem() returns text
language sql immutable
return 'the tenant is erased, and takes no messages until an admin restores it';

create or replace function postroom.require_not_erased(tenant text) returns void
language plpgsql as $$
begin
    if postroom.is_erased(tenant) then
        perform postroom.refuse('erased', postroom.erased_problem());
    end if;
end $$;

grant execute on function postroom.is_erased, postroom.erased_problem, postroom.require_not_erased to postroom_console;
