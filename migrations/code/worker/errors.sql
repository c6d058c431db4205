-- What a handler's error says: the heading that it is grouped under, and what should happen next.

-- An error's first line without its particulars, so that one fault makes one group. Viewers may read
-- it, so quoted values go too; only the quoted names of database objects stay.
create or replace function postroom.cause_of(error text) returns text
language plpgsql immutable as $$
declare
    cause text := left(split_part(btrim(error, E' \t\r\n'), E'\n', 1), 1000);
begin
    cause := regexp_replace(cause, '\m(relation|constraint|column|table|function|schema|field|type|role) ["`]([[:alpha:]_.]+)["`]', '\1 \2', 'g');
    -- A value's own quotes and line breaks are not always escaped. So unless the line has just one clean
    -- pair of double quotes, everything from the first one goes.
    cause := regexp_replace(cause, '^([^"]*)"(?![^"]*"([ ,:.)][^"]*)?$).*', E'\\1\u2026');
    cause := regexp_replace(cause, '".*"|`(.*`|[^`]*$)|(?<![[:alnum:]])''(.*''|[^'']*$)|(?<==)\(.*\)|\{.*', E'\u2026', 'g');
    cause := regexp_replace(cause, '[^[:space:]]+(@|://)[^[:space:]]+', E'\u2026', 'g');
    cause := regexp_replace(cause, '[[:alnum:]_-]*[0-9]([[:alnum:]_.:,/+-]*[[:alnum:]])?|\m[[:lower:]]+_[[:alpha:]]*[[:upper:]][[:alpha:]]*', '#', 'g');
    return coalesce(nullif(btrim(left(cause, 200), E' \r'), ''), 'unknown error');
end $$;

-- For consumers written as functions: these end the attempt, and say what should happen next.
create or replace function postroom.give_up(error text) returns void
language plpgsql as $$
begin
    raise using errcode = 'PR101', message = coalesce(error, 'gave up');
end $$;

create or replace function postroom.retry_after(wait interval, error text) returns void
language plpgsql as $$
begin
    raise using errcode = 'PR102', message = coalesce(error, 'asked for a retry'), hint = coalesce(extract(epoch from wait)::text, '');
end $$;

grant execute on function postroom.give_up, postroom.retry_after to public;
