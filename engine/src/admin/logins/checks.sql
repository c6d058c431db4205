-- What would let a narrow login do more than it was granted.
with narrow as (
    select login, powers from postroom.logins() where narrowed
)
select 'isolation' as topic, name, passing, failing, fix, offenders
from (values
    (
        'Narrow logins have only their grants',
        'No login that `postroom login grant` has named holds a wider role or attribute.',
        'These logins are not limited by their grants',
        'REVOKE those roles from each, and remove those attributes with ALTER ROLE. Give a consumer''s role '
            '`postroom login grant ROLE --emit` in place of the app role.',
        array(select format('%s (%s)', login, array_to_string(powers, ', ')) from narrow where powers <> '{}')
    ), (
        'Narrow logins cannot replace what the server calls',
        'No narrow login can create functions in this login''s search path.',
        'These logins can create functions that this login would call in place of PostgreSQL''s own',
        'Give each a schema of its own, and revoke CREATE on the database and on the schemas in this login''s '
            'search path. Or shorten that path, with ALTER ROLE ... SET search_path = pg_catalog.',
        array(
            select login from narrow
            where powers = '{}' and (
                exists (select from unnest(current_schemas(false)) schema where has_schema_privilege(login, schema, 'create'))
                or has_database_privilege(login, current_database(), 'create') and current_setting('search_path') like '%$user%'
            )
        )
    )
) checks (name, passing, failing, fix, offenders)
