-- Gives a table with a `tenant` column the two standard policies. Each role has a policy of its
-- own, because one policy with an OR in it cannot use the tenant's index.
-- Row-level security is not forced: the owner role is for definer functions and pg_dump, and both
-- must see every row. No runtime role is a member of it, which the start-up check verifies.
create or replace procedure postroom.isolate(target regclass)
language plpgsql as $$
begin
    execute format('alter table %s enable row level security', target);
    execute format(
        'create policy console on %s to postroom_console using (tenant = postroom.current_tenant())',
        target
    );
    execute format(
        'create policy overview on %s for select to postroom_overview using ('
        '(select postroom.all_tenants()) or tenant in (select unnest(postroom.listed_tenants())))',
        target
    );
end $$;
