-- Refusals, and the checks that every function applies to its input.

create or replace function postroom.refuse(code text, message text, field text default null) returns void
language plpgsql as $$
begin
    raise using
        message = message,
        column = coalesce(field, ''),
        errcode = case code
            when 'invalid'      then 'PR001'
            when 'refused'      then 'PR002'
            when 'not_found'    then 'PR003'
            when 'stale'        then 'PR004'
            when 'lease_lost'   then 'PR005'
            when 'backlog_full' then 'PR006'
            when 'erased'       then 'PR010'
        end;
end $$;

-- The *_problem functions return null for good input, and otherwise a sentence that starts with the
-- field's name. They do not raise, so that a batch can give each item its own result.

create or replace function postroom.check_input(problem text) returns void
language plpgsql strict as $$
begin
    perform postroom.refuse('invalid', problem, split_part(problem, ' ', 1));
end $$;

create or replace function postroom.length_problem(field text, value text, max_bytes integer) returns text
language sql stable
return case
    when value = '' then field || ' must not be empty'
    when octet_length(value) > max_bytes then field || ' must be at most ' || max_bytes::text || ' bytes'
end;

create or replace function postroom.name_problem(field text, value text, max_bytes integer default 128) returns text
language sql stable
return case
    when value is null then field || ' is required'
    else postroom.length_problem(field, value, max_bytes)
end;

create or replace function postroom.time_problem(field text, value timestamptz) returns text
language sql stable
return case
    when value not between '1970-01-01 00:00Z' and '9999-01-01 00:00Z'
    then field || ' must be between the years 1970 and 9998'
end;

create or replace function postroom.tenant_problem(tenant text) returns text
language sql stable
return coalesce(
    postroom.name_problem('tenant', tenant),
    case
        when starts_with(tenant, '_') and tenant <> '_global'
            then 'tenant must not start with "_": such names are reserved, and only _global exists'
        when tenant <> postroom.current_tenant() and postroom.setting('cross_tenant') is distinct from 'on'
            then 'tenant differs from the transaction''s postroom.tenant'
    end
);

create or replace function postroom.body_problem(size integer, max_bytes integer) returns text
language sql stable
return case
    when size is null then 'payload is required'
    when size > least(coalesce(max_bytes, 4194304), 33554432)
        then 'payload must be at most ' || least(coalesce(max_bytes, 4194304), 33554432)::text || ' bytes'
end;

create or replace function postroom.headers_problem(headers jsonb) returns text
language sql stable
return case
    when headers is null then null
    when jsonb_typeof(headers) <> 'object' or jsonb_path_exists(headers, 'strict $.* ? (@.type() != "string")')
        then 'headers must be a JSON object of strings'
    when octet_length(headers::text) > 16384 then 'headers must be at most 16384 bytes'
end;

create or replace function postroom.message_problem(
    tenant text, event_type text, schema_version integer, content_type text, size integer, max_bytes integer
) returns text
language sql stable
return coalesce(
    postroom.tenant_problem(tenant),
    postroom.name_problem('event_type', event_type),
    postroom.length_problem('content_type', content_type, 256),
    postroom.body_problem(size, max_bytes),
    case when schema_version < 1 then 'schema_version must be 1 or more' end
);

create or replace function postroom.extras_problem(
    not_before timestamptz, correlation_id text, causation_id text, traceparent text, tracestate text, headers jsonb
) returns text
language plpgsql stable as $$
begin
    if num_nonnulls(not_before, correlation_id, causation_id, traceparent, tracestate, headers) = 0 then
        return null;
    end if;
    return coalesce(
        postroom.time_problem('not_before', not_before),
        postroom.length_problem('correlation_id', correlation_id, 256),
        postroom.length_problem('causation_id', causation_id, 256),
        postroom.length_problem('traceparent', traceparent, 256),
        postroom.length_problem('tracestate', tracestate, 1024),
        postroom.headers_problem(headers)
    );
end $$;

grant execute on function postroom.refuse, postroom.check_input to public;
grant execute on function postroom.length_problem, postroom.name_problem, postroom.time_problem
to postroom_console, postroom_overview, postroom_auth, postroom_worker;
