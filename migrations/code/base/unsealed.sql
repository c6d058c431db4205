-- Puts new audit rows in line to be sealed. They become visible there with their own commit, in whatever order
-- commits come.
create or replace function postroom.await_seal() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    insert into postroom.audit_unsealed (id, tenant) select a.id, a.tenant from added a;
    return null;
end $$;
