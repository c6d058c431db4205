-- What a build reads to decide whether it can run on this schema.

-- Builds for the versions from `oldest_build` to `version` can. `finished` is false while `migrate` has steps left.
create or replace function postroom.installed(
    out version integer, out role_prefix text, out records_since timestamptz, out oldest_build integer, out finished boolean
)
language sql stable security definer set search_path = pg_catalog, pg_temp
begin atomic
    select m.version, i.role_prefix,
           greatest(i.records_since, (
               select max(r.records_since) from postroom.tenant_retention r
               where postroom.all_tenants() or r.tenant = any (postroom.listed_tenants() || postroom.current_tenant())
           )),
           coalesce(m.oldest_build, m.version),
           exists (select from postroom.migration_step s where (s.version, s.name) = (m.version, 'drop the retired code'))
    from postroom.installation i, postroom.migration m
    order by m.version desc
    limit 1;
end;

grant execute on function postroom.installed
to postroom_app, postroom_worker, postroom_console, postroom_overview, postroom_auth;
