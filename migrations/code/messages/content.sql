-- When two payloads count as the same content.

create or replace view postroom.payload with (security_invoker) as
    select e.id, e.tenant,
           coalesce(e.body, (select convert_to(v.payload::text, 'UTF8') from postroom.event v where v.id = e.id)) as body
    from postroom.envelope e;

grant select on postroom.payload to postroom_console;

-- One spelling for each value: significant digits and a power of ten, with no arithmetic on the
-- digits, so that neither 1e999999 nor a hundred decimals costs or loses anything.
create or replace function postroom.canonical_number(token text) returns text
language plpgsql immutable strict as $$
declare
    mantissa constant text := split_part(lower(token), 'e', 1);
    exponent constant numeric := coalesce(nullif(split_part(lower(token), 'e', 2), ''), '0');
    padded   constant text := ltrim(replace(mantissa, '.', ''), '-0');
    digits   constant text := rtrim(padded, '0');
begin
    if digits = '' then
        return '0';
    end if;
    return case when starts_with(token, '-') then '-' else '' end || digits || 'e'
        || exponent + length(padded) - length(digits) - length(split_part(mantissa, '.', 2));
end $$;

-- Equal for JSON texts that differ only in whitespace, key order, escapes or the spelling of numbers.
-- For anything else, equal only for equal bytes. Purged messages keep these values, so they are part
-- of the stored format and must never change.
create or replace function postroom.digest(body bytea) returns bytea
language plpgsql immutable strict as $$
declare
    doc text;
begin
    doc := convert_from(body, 'UTF8');
    perform doc::json;

    -- jsonb sorts keys and resolves escapes, but refuses NUL and rewrites numbers. So both travel as
    -- strings behind the marker U+0001, which is escaped in turn. Respelling \\ and \" first leaves
    -- every backslash the start of an escape and every quote the edge of a string.
    doc := replace(replace(doc, E'\\\\', E'\\u005c'), E'\\"', E'\\u0022');
    doc := replace(replace(doc, E'\\u0001', E'\\u0001m'), E'\\u0000', E'\\u0001z');

    select string_agg(
        case
            when piece.n % 2 = 0 then '"' || piece.text || '"'
            when piece.text !~ '[0-9]' then piece.text
            else (
                select string_agg(
                    case
                        when token.m[1] ~ '^[-0-9]' then E'"\\u0001n' || postroom.canonical_number(token.m[1]) || '"'
                        else token.m[1]
                    end, '' order by token.n)
                from regexp_matches(piece.text, '[-0-9][-+.eE0-9]*|[^-0-9]+', 'g') with ordinality token (m, n)
            )
        end, '' order by piece.n)
    into doc
    from string_to_table(doc, '"') with ordinality piece (text, n);

    return sha256(convert_to('json:' || doc::jsonb::text, 'UTF8'));
exception when data_exception or program_limit_exceeded then
    return sha256('bytes:'::bytea || body);
end $$;

create or replace function postroom.same_content(stored postroom.envelope, arriving postroom.envelope) returns boolean
language plpgsql stable as $$
declare
    body bytea;
begin
    if (stored.event_type, stored.schema_version, stored.aggregate_type, stored.aggregate_id)
        is distinct from (arriving.event_type, arriving.schema_version, arriving.aggregate_type, arriving.aggregate_id)
    then
        return false;
    end if;
    if stored.fingerprint is not null and arriving.fingerprint is not null then
        return stored.fingerprint = arriving.fingerprint;
    end if;

    -- Read afresh, and together, since a purge may have swapped one for the other meanwhile.
    select p.body, e.digest into body, stored.digest
    from postroom.envelope e
    join postroom.payload p on p.id = e.id
    where e.id = stored.id;

    if body = arriving.body then
        return true;
    end if;
    return coalesce(stored.digest, postroom.digest(body)) = postroom.digest(arriving.body);
end $$;
