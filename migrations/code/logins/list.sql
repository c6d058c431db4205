-- Who reaches Postroom in this database, by the live catalog.

create or replace function postroom.own_roles() returns table (role oid, suffix text)
language sql stable
begin atomic
    select r.oid, substring(r.rolname from '[^_]+$')
    from pg_roles r
    where r.rolname in (
        'postroom_owner', 'postroom_app', 'postroom_worker', 'postroom_console', 'postroom_overview', 'postroom_auth', 'postroom_cdc',
        'postroom_portal'
    );
end;

-- The roles that give their members more than a narrow login has. Role 0 is PUBLIC.
create or replace function postroom.powerful_roles() returns table (role oid, power text)
language sql stable
begin atomic
    select o.role, o.suffix from postroom.own_roles() o
    union
    select r.oid, p.power
    from pg_roles r
    cross join lateral (values
        ('superuser', r.rolsuper),
        ('bypassrls', r.rolbypassrls),
        ('replication', r.rolreplication),
        -- Before PostgreSQL 16, it can grant itself any role.
        ('createrole', r.rolcreaterole and current_setting('server_version_num')::integer < 160000),
        -- Policies do not cover the tables that hold large values, or the planner's samples.
        ('read_all_data', r.rolname = 'pg_read_all_data'),
        ('server_files', r.rolname in ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))
    ) p (power, applies)
    where p.applies
    union
    select a.grantee, 'table_grant'
    from pg_class c
    cross join lateral (select c.relacl union all select t.attacl from pg_attribute t where t.attrelid = c.oid) given (acl)
    cross join lateral aclexplode(given.acl) a
    where c.relnamespace = 'postroom'::regnamespace and a.grantee not in (select o.role from postroom.own_roles() o);
end;

-- Every login that reaches Postroom, and every other role that has a grant of its own. `narrowed` says that it has one.
-- `payloads` is which it can read with no audit row: all, some or none.
create or replace function postroom.logins()
returns table (
    login text, can_log_in boolean, narrowed boolean, powers text[], accepts text[], consumes text[], relays text[], emits boolean,
    payloads text
)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp set jit = off as $$
begin
    return query
    with powerful as materialized (
        select p.role, p.power from postroom.powerful_roles() p
    ), granted as materialized (
        select g.role, g.what, g.name::text from postroom.live_grant g
    ), reach as (
        select r.rolname::text as login, r.rolcanlogin, r.oid in (select g.role from granted g) as narrowed,
               -- A superuser counts as a member of every role.
               case when r.rolsuper then '{superuser}' else array(
                   select distinct p.power from powerful p where p.role = 0 or pg_has_role(r.oid, p.role, 'member') order by 1
               ) end as powers,
               held.accepts, held.consumes, held.relays, held.emits,
               r.rolcanlogin and (r.rolreplication or has_database_privilege(r.oid, current_database(), 'connect')) as connects
        from pg_roles r
        cross join lateral (
            select coalesce(array_agg(distinct g.name) filter (where g.what = 'accept'), '{}') as accepts,
                   coalesce(array_agg(distinct g.name) filter (where g.what = 'consume'), '{}') as consumes,
                   coalesce(array_agg(distinct g.name) filter (where g.what = 'relay'), '{}') as relays,
                   count(*) filter (where g.what = 'emit') > 0 as emits
            from granted g
            where g.role = r.oid or not r.rolsuper and pg_has_role(r.oid, g.role, 'member')
        ) held
    )
    select l.login, l.rolcanlogin, l.narrowed, l.powers, l.accepts, l.consumes, l.relays, l.emits,
           case
               when l.powers && '{superuser, owner, worker, console, auth, read_all_data, server_files, replication, createrole}'
                   or l.powers @> '{bypassrls, table_grant}' then 'all'
               when l.powers && '{cdc, portal, table_grant}' or l.consumes || l.relays <> '{}' then 'some'
               else 'none'
           end
    from reach l
    where l.narrowed or l.connects and (l.emits or l.powers || l.accepts || l.consumes || l.relays <> '{}')
    order by l.login collate "C";
end $$;

grant execute on function postroom.logins to postroom_console, postroom_overview, postroom_auth;

-- Another narrow login that could have its own code run by a function that runs as the caller: it owns the function, or
-- a table or view that the caller may use, to which it can add a trigger or a rule.
create or replace function postroom.narrow_author_of(function oid) returns text
language sql stable security definer set search_path = pg_catalog, pg_temp
begin atomic
    select format('"%s" owns %s', g.login, owned.name)
    from (
        select p.proowner, p.oid::regproc::text from pg_proc p where p.oid = function
        union all
        select c.relowner, c.oid::regclass::text
        from pg_class c
        where c.relkind in ('r', 'p', 'v') and c.relpersistence <> 't' and c.relnamespace <> 'postroom'::regnamespace
          and (
              has_any_column_privilege(postroom.caller(), c.oid, 'select, insert, update')
              or has_table_privilege(postroom.caller(), c.oid, 'delete')
          )
    ) owned (owner, name)
    join (select distinct l.role, l.login from postroom.live_grant l) g on pg_has_role(g.role, owned.owner, 'member')
    where not pg_has_role(g.role, postroom.caller(), 'member') and not pg_has_role(g.role, 'postroom_owner', 'member')
    limit 1;
end;

grant execute on function postroom.narrow_author_of to postroom_worker;
