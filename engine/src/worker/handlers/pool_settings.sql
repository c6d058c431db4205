-- What has been SET on this connection, in the order in which to set it again.
--
-- PostgreSQL does not list custom settings, such as app.region, so they have to be asked for by name. The names come
-- from the connection's last statement ($1) and its prepared ones, and from the definitions that use a setting.
with reader (call) as (
    select format(':funcid (%s) ', string_agg(oid::text, '|')) from pg_proc where proname = 'current_setting'
), definition (text) as (
    select prosrc from pg_proc where oid >= 16384
    union all select pg_get_function_sqlbody(oid) from pg_proc, reader where oid >= 16384 and prosqlbody::text ~ call
    union all select pg_get_expr(polqual, polrelid) from pg_policy, reader where polqual::text ~ call
    union all select pg_get_expr(polwithcheck, polrelid) from pg_policy, reader where polwithcheck::text ~ call
    union all select pg_get_expr(adbin, adrelid) from pg_attrdef, reader where adbin::text ~ call
    union all select pg_get_ruledef(oid) from pg_rewrite, reader where oid >= 16384 and ev_action::text ~ call
), source (text) as (
    select unnest($1::text[])
    union all select statement from pg_prepared_statements
    union all select text from definition where $1 <> '{}'
), custom (name) as (
    select distinct lower(dotted[1])
    from source, regexp_matches(replace(text, '"', ''), '\w+(?:\.\w+)+', 'g') dotted
    where text ~* '\mset\M|set_config|current_setting'
)
select name, current_setting(name)
from (
    select 1, name from pg_settings where source = 'session' and not starts_with(name, 'transaction_')
    union
    select 1, name from custom
    where current_setting(name, true) <> '' and name not in (select lower(s.name) from pg_settings s)
    union
    select 2, 'role' where current_setting('role') <> 'none'
) found (step, name)
order by step, name
