-- Puts the functions and views of code/ in place, all at once, beside live traffic.
-- The enclosing block declares `code`, and `whole`, which says that whatever `code` does not define is retired.

declare
    statements constant text[] := regexp_split_to_array(code, '\n(?=create or replace |grant )');
    grantees constant text :=
        'public, postroom_app, postroom_worker, postroom_console, postroom_overview, postroom_auth, postroom_portal, postroom_cdc';
    home constant oid := 'postroom'::regnamespace;
    patience constant interval := current_setting('lock_timeout');
    -- Replacing a view locks it. These views are locked first, in the order in which the application takes them.
    contended text[] := '{}';
    deadline timestamptz;
    statement text;
    kind text;
    name name;
    earlier tid[];
    defined oid[];
    overloads jsonb;
    done boolean;
    other record;
begin
    for try in 1..20 loop
        begin
            deadline := case when contended <> '{}' then clock_timestamp() + patience end;
            defined := '{}';
            overloads := '{}';
            foreach statement in array array(
                select format('alter view postroom.%I set (security_invoker)', view) from unnest(contended) view
            ) || statements loop
                select m[1], m[2] into kind, name
                from regexp_match(statement, '^(?:create or replace|alter) (function|procedure|view) postroom\.(\w+)') m;
                -- All the waits together stay within the lock time-out, since the application waits behind them.
                if deadline is not null then
                    perform set_config(
                        'lock_timeout', greatest(ceil(extract(epoch from deadline - clock_timestamp()) * 1000), 10)::text, true
                    );
                end if;

                if kind is null or starts_with(statement, 'alter') then
                    execute statement;
                elsif kind = 'view' then
                    done := false;
                    if to_regclass('postroom.' || name) is not null then
                        execute regexp_replace(statement, 'postroom\.\w+', 'postroom.candidate');
                        done := pg_get_viewdef('postroom.candidate') = pg_get_viewdef('postroom.' || name);
                        drop view postroom.candidate;
                        deadline := coalesce(deadline, case when not done then clock_timestamp() + patience end);
                    end if;
                    if not done then
                        begin
                            execute statement;
                        exception when invalid_table_definition then
                            execute format(
                                'alter view postroom.%I rename to retired_%s', name, to_regclass('postroom.' || name)::oid
                            );
                            execute statement;
                        end;
                    end if;
                    execute format('revoke all on postroom.%I from %s', name, grantees);
                    defined := defined || to_regclass('postroom.' || name)::oid;
                else
                    earlier := array(select ctid from pg_proc where (proname, pronamespace) = (name, home));
                    begin
                        execute statement;
                        done := true;
                    exception when invalid_function_definition or wrong_object_type then
                        done := false;
                    end;
                    -- A routine with other arguments or results is left as it was. It is renamed, and not dropped,
                    -- since calls may be under way and other objects may depend on it.
                    for other in
                        select o.oid, o.oid::regprocedure::text as signature,
                               o.proargtypes[:fewest - 1] = n.proargtypes[:fewest - 1]
                                   and fewest <= least(o.pronargs, n.pronargs) as ambiguous
                        from pg_proc o
                        left join pg_proc n on (n.proname, n.pronamespace) = (name, home) and n.ctid <> all (earlier)
                        cross join greatest(o.pronargs - o.pronargdefaults, n.pronargs - n.pronargdefaults) fewest
                        where (o.proname, o.pronamespace) = (name, home) and o.ctid = any (earlier)
                    loop
                        execute format('alter routine %s rename to retired_%s', other.signature, other.oid);
                        if done and not other.ambiguous then
                            overloads := overloads || jsonb_build_object(other.oid, name);
                        end if;
                    end loop;
                    if not done then
                        execute statement;
                    end if;
                    execute format('revoke all on routine postroom.%I from %s', name, grantees);
                    defined := defined || ('postroom.' || quote_ident(name))::regproc::oid;
                end if;
            end loop;
            exit;
        exception when lock_not_available then
            -- If it was first already, the order is not at fault: a transaction holds it for long.
            if kind is distinct from 'view' or name = contended[1] or try = 20 then
                raise lock_not_available using message = sqlerrm, table = coalesce(name, '');
            end if;
            contended := name::text || array_remove(contended, name::text);
            perform pg_sleep(extract(epoch from patience));
        end;
    end loop;

    -- Old code that is still running finds an overload by its name, as long as new calls cannot mistake it.
    for other in select key::oid::regprocedure::text as signature, value from jsonb_each_text(overloads) loop
        execute format('alter routine %s rename to %I', other.signature, other.value);
    end loop;

    for other in
        select 'routine' as kind, oid, oid::regprocedure::text as name, obj_description(oid, 'pg_proc') as note
        from pg_proc where pronamespace = home and proowner = 'postroom_owner'::regrole
        union all
        select 'view', oid, oid::regclass::text, obj_description(oid, 'pg_class')
        from pg_class where relnamespace = home and relowner = 'postroom_owner'::regrole and relkind = 'v'
    loop
        if other.oid = any (defined) and other.note = 'retired' then
            execute format('comment on %s %s is null', other.kind, other.name);
        elsif whole and other.oid <> all (defined) then
            execute format('comment on %s %s is %L', other.kind, other.name, 'retired');
        end if;
    end loop;
    -- Narrow logins hold no role, so a routine that is new has to be granted to each.
    if whole then
        perform postroom.set_privileges(role) from (select distinct g.role from postroom.live_grant g) narrow;
    end if;
    perform set_config('lock_timeout', ceil(extract(epoch from patience) * 1000)::text, true);
end;
