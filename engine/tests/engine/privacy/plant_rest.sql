-- Gives TENANT a row in each table with a column `tenant` in which it has none yet, with its marker in every column
-- that can hold text. The table's checks and references are dropped, since the row means nothing.
do $$
declare
    t record;
    planted boolean;
    name text;
begin
    for t in
        select c.oid::regclass as relation, string_agg(quote_ident(a.attname), ', ') as columns,
               string_agg(format('%L', case
                   when a.attname = 'tenant' then 'TENANT'
                   when y.typcategory = 'S' or 'bytea'::regtype in (y.oid, y.typbasetype) then 'TENANT-marker'
                   when y.typname in ('json', 'jsonb') then '"TENANT-marker"'
                   when y.typname = '_text' then '{TENANT-marker}'
                   when y.typname = 'uuid' then gen_random_uuid()::text
                   when y.typcategory = 'A' then '{}'
                   when y.typcategory = 'D' then 'now'
                   else '1'
               end), ', ') as marked
        from pg_class c
        join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and a.attgenerated = ''
        join pg_type y on y.oid = a.atttypid
        where c.relnamespace = 'postroom'::regnamespace and c.relkind = 'r' and c.relname !~ '^(erasure|audit_)'
        group by c.oid
        having bool_or(a.attname = 'tenant')
    loop
        execute format('select exists (select from %s where tenant = %L)', t.relation, 'TENANT') into planted;
        continue when planted;
        for name in select conname from pg_constraint where conrelid = t.relation and contype in ('c', 'f') loop
            execute format('alter table %s drop constraint %I', t.relation, name);
        end loop;
        execute format('insert into %s (%s) overriding system value values (%s)', t.relation, t.columns, t.marked);
    end loop;
end $$;
