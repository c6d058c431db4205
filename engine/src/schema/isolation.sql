-- What, in the live catalog, would let a restricted role get past the tenant policies. $1 is the role
-- prefix. Each check lists its offenders, and passes if there are none.
with restricted as (
    select r.*, suffix
    from unnest(array['console', 'overview', 'auth', 'portal', 'app', 'worker', 'cdc']) suffix
    join pg_roles r on r.rolname = $1 || '_' || suffix
), relation as (
    select c.*, c.oid::regclass::text as name from pg_class c where c.relnamespace = 'postroom'::regnamespace
)
select 'isolation' as topic, name, passing, failing, fix, offenders
from (values
    (
        'No role bypasses row-level security',
        'None of the restricted roles is a superuser or has BYPASSRLS.',
        'These roles are superusers or have BYPASSRLS',
        'ALTER ROLE each of them NOSUPERUSER NOBYPASSRLS.',
        array(select rolname::text from restricted where rolsuper or rolbypassrls)
    ), (
        'No role owns what it reads',
        'None of the restricted roles owns a Postroom table or is a member of its owner.',
        'These roles have an owner''s rights, which policies do not bind',
        'Give the tables back to the owner role, and revoke that role from these.',
        array(
            select distinct r.rolname::text from restricted r, relation c
            where not r.rolsuper and pg_has_role(r.oid, c.relowner, 'member')
        )
    ), (
        'No role inherits another''s policies',
        'The console, overview, sign-in and portal roles are members of no other role.',
        'These memberships widen what a restricted role can see',
        'REVOKE each of them.',
        array(
            select format('%s in %s', r.rolname, m.roleid::regrole)
            from restricted r join pg_auth_members m on m.member = r.oid
            where r.suffix in ('console', 'overview', 'auth', 'portal')
        )
    ), (
        'Every table has row-level security',
        'Row-level security is enabled on every Postroom table.',
        'Row-level security is off on',
        'ALTER TABLE each of them ENABLE ROW LEVEL SECURITY.',
        array(select name from relation where relkind in ('r', 'p') and not relrowsecurity)
    ), (
        'Every view runs as its reader',
        'Every Postroom view has security_invoker.',
        'These views read with their owner''s rights',
        'ALTER VIEW each of them SET (security_invoker).',
        array(
            select name from relation
            where relkind in ('v', 'm') and not exists (
                select from pg_options_to_table(reloptions) where option_name = 'security_invoker' and option_value::boolean
            )
        )
    ), (
        'Every console policy names the tenant',
        'Each policy that admits the console''s role depends on the transaction''s tenant.',
        'These policies admit the console''s role whatever the tenant',
        'DROP POLICY each of them.',
        array(
            select distinct format('%I on %s', p.polname, c.name)
            from pg_policy p
            join relation c on c.oid = p.polrelid
            join restricted r on r.suffix in ('console', 'portal') and p.polroles && array[0::oid, r.oid]
            where p.polpermissive and not exists (
                select from pg_depend d
                where d.classid = 'pg_policy'::regclass and d.objid = p.oid
                  and d.refobjid = 'postroom.current_tenant'::regproc
            )
        )
    ), (
        'Definer functions are closed',
        'Every SECURITY DEFINER function pins its search_path, and PUBLIC can execute none.',
        'These SECURITY DEFINER functions are open to PUBLIC or have no search_path',
        'REVOKE EXECUTE from PUBLIC, and SET search_path = pg_catalog, pg_temp.',
        array(
            select p.oid::regproc::text from pg_proc p
            where p.pronamespace = 'postroom'::regnamespace and p.prosecdef
              and (
                  has_function_privilege('public', p.oid, 'execute')
                  or not exists (select from unnest(p.proconfig) setting where starts_with(setting, 'search_path='))
              )
        )
    ), (
        'The audit cannot be rewritten',
        'No restricted role can update, delete or truncate an audit row.',
        'These roles can change audit rows',
        'REVOKE UPDATE, DELETE, TRUNCATE ON postroom.audit from each of them.',
        array(
            select rolname::text from restricted
            where has_any_column_privilege(oid, 'postroom.audit', 'update')
               or has_table_privilege(oid, 'postroom.audit', 'delete, truncate')
        )
    )
) checks (name, passing, failing, fix, offenders)
