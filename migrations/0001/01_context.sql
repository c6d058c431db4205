-- What a transaction says about itself, through transaction-local settings.

-- An unset setting is null at first and the empty string once any transaction has set it.
create function postroom.setting(name text) returns text
language sql stable parallel safe
return nullif(current_setting('postroom.' || name, true), '');

create function postroom.current_tenant() returns text
language sql stable parallel safe
return nullif(current_setting('postroom.tenant', true), '');

-- `postroom.tenants` is what the overview role may read: an array of names, or * for all.
create function postroom.all_tenants() returns boolean
language sql stable parallel safe
return coalesce(postroom.setting('tenants') = '*', false);

create function postroom.listed_tenants() returns text[]
language sql stable parallel safe
return coalesce(nullif(postroom.setting('tenants'), '*'), '{}')::text[];

grant execute on function
    postroom.setting, postroom.current_tenant, postroom.all_tenants, postroom.listed_tenants
to public;

-- Whatever is acknowledged or published must survive a crash, whatever the database's default.
create function postroom.commit_durably() returns text
language sql volatile
return case
    when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true)
end;

create function postroom.installed(out version integer, out role_prefix text, out records_since timestamptz)
language sql stable security definer set search_path = pg_catalog, pg_temp
begin atomic
    select (select max(m.version) from postroom.migration m), i.role_prefix, i.records_since
    from postroom.installation i;
end;

grant execute on function postroom.installed
to postroom_app, postroom_worker, postroom_console, postroom_overview, postroom_auth;

-- Gives a table with a `tenant` column the two standard policies. Each role has a policy of its
-- own, because one policy with an OR in it cannot use the tenant's index.
-- Row-level security is not forced: the owner role is for definer functions and pg_dump, and both
-- must see every row. No runtime role is a member of it, which the start-up check verifies.
create procedure postroom.isolate(target regclass)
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
