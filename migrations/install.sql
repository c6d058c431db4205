-- Runs before every migration, as the caller: the roles, the schema and its history.
-- The enclosing block declares `prefix`, `login` and `adopt`.

declare
    runtime constant text[] := array[
        'postroom_app', 'postroom_worker', 'postroom_console', 'postroom_overview', 'postroom_auth'
    ];
    every constant text[] := runtime || array['postroom_cdc', 'postroom_owner'];
    -- Since PostgreSQL 16, a member of a role may still be unable to become it.
    since_16 constant boolean := current_setting('server_version_num')::int >= 160000;
    can_become constant text := case when since_16 then 'SET' else 'MEMBER' end;
    options constant text := case when since_16 then 'with set true, inherit true' end;
    fresh boolean;
    role text;
    found_name text;
begin
    if current_setting('server_version_num')::int < 150000 then
        raise 'Postroom needs PostgreSQL 15 or later, and this is %', current_setting('server_version');
    end if;
    if current_setting('server_encoding') <> 'UTF8' then
        raise 'Postroom needs a UTF8 database, and this one is %', current_setting('server_encoding');
    end if;
    if not exists (select from pg_roles where rolname = login) then
        raise 'there is no login "%" to grant the roles to; create it first', login;
    end if;

    perform pg_advisory_xact_lock(hashtextextended('postroom.migrate', 0));

    select pg_get_userbyid(nspowner) into found_name from pg_namespace where nspname = 'postroom';
    fresh := not found;
    if found_name <> 'postroom_owner' then
        raise 'the schema "postroom" belongs to "%", which does not fit the role prefix "%"; '
            'migrate with the prefix that it was installed with', found_name, prefix;
    end if;

    foreach role in array every loop
        if not exists (select from pg_roles where rolname = role) then
            begin
                execute format('create role %I nologin', role);
            exception
                -- Another database of this cluster got there first: the check below decides.
                when duplicate_object or unique_violation then null;
                when insufficient_privilege then
                    raise 'the login "%" cannot create roles; migrate as one with CREATEROLE, '
                        'and name the application''s login with --grant-to', current_user;
            end;
        end if;
    end loop;

    -- Roles belong to the cluster, so whoever holds them already would reach this database too.
    if fresh and not adopt then
        select holder into found_name
        from (
            select format('the database "%s"', d.datname)
            from pg_shdepend s
            join pg_database d on d.oid = s.dbid and d.datname <> current_database()
            where s.refclassid = 'pg_authid'::regclass and pg_get_userbyid(s.refobjid) = any (every)
            union all
            select format('the role "%s"', pg_get_userbyid(m.member))
            from pg_auth_members m
            where pg_get_userbyid(m.roleid) = any (every)
              and pg_get_userbyid(m.member) not in (login, current_user)
        ) as holders (holder)
        limit 1;
        if found then
            raise 'the roles %_* are in use by %; choose another --role-prefix, '
                'or pass --adopt-roles to share them', prefix, found_name;
        end if;
    end if;

    if not pg_has_role('postroom_owner', can_become) then
        execute format('grant postroom_owner to %I %s', current_user, options);
    end if;
    foreach role in array runtime loop
        if not pg_has_role(login, role, can_become) then
            execute format('grant %I to %I %s', role, login, options);
        end if;
    end loop;

    if fresh then
        create schema postroom authorization postroom_owner;
    end if;

    set local role postroom_owner;

    if fresh then
        -- Any role can name Postroom's types and be bound by its policies. Names give no rights.
        grant usage on schema postroom to public;
        alter default privileges revoke execute on functions from public;

        create table postroom.migration (
            version    integer primary key,
            applied_at timestamptz not null default now()
        );
        alter table postroom.migration enable row level security;

        create table postroom.installation (
            only_row      boolean primary key default true check (only_row),
            role_prefix   text not null,
            -- Every receipt accepted since is on record. Retention moves it forward.
            records_since timestamptz not null default now()
        );
        alter table postroom.installation enable row level security;
        insert into postroom.installation (role_prefix) values (prefix);
    end if;
end;
