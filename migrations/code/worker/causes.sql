-- The headings under which failures are grouped. One that is derived from an error's text is error text: only
-- operators read it, and a purge removes it. Everyone else reads the public cause, which is the one that the
-- handler set, or else the error's class.

create or replace function postroom.unclassified() returns text
language sql immutable
return 'unclassified error';

-- The line that says what went wrong: the exception of a Python traceback, and otherwise the first.
create or replace function postroom.headline_of(error text) returns text
language plpgsql immutable as $$
declare
    -- Of chained exceptions the last one counts. An exception group draws a margin beside its lines.
    last_traceback constant text := nullif(split_part(error, 'Traceback (most recent call last):', -1), error);
begin
    if error like '%Exception Group Traceback (most recent call last):%' then
        return left(substring(error from '\n *\| (\S[^\n]*)'), 1000);
    end if;
    return left(coalesce(substring(last_traceback from '\n(\S[^\n]*)'), split_part(btrim(error, E' \t\r\n'), E'\n', 1)), 1000);
end $$;

-- Such as "HTTP 503", from the words of the usual HTTP clients.
create or replace function postroom.http_status_in(line text) returns text
language sql immutable
return 'HTTP ' || coalesce(
    substring(line from '(?i)\m(?:HTTP(?:/[0-9.]+| ?Error)?|status(?:[ _]?code)?|(?:client|server) error)[ :=(''"]+([3-5][0-9][0-9])\M'),
    substring(line from '\m([45][0-9][0-9]) (?:Client|Server) Error')
);

-- The exception that the headline starts with. Outside a traceback a first word may as well be somebody's name,
-- so there it must end as the names of exceptions do.
create or replace function postroom.exception_in(error text, line text) returns text
language sql immutable
return left(case
    when error like '%Traceback (most recent call last):%' and line not like 'Traceback %'
    then substring(line from '^((?:[\w<>]+\.)*[A-Za-z_]\w*)(?::|\s*$)')
    else substring(line from '^((?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception|Violation|Timeout|Found|Exists?))(?::|\s*$)')
end, 100);

-- An error's headline without its particulars, so that one fault makes one group. Of quoted text, only the names
-- of database objects stay. Of numbers, only an HTTP status does.
create or replace function postroom.cause_of(error text) returns text
language plpgsql immutable as $$
declare
    line constant text := postroom.headline_of(error);
    exception_name constant text := coalesce(postroom.exception_in(error, line), '');
    status constant text := postroom.http_status_in(line);
    cause text := substr(line, length(exception_name) + 1);
begin
    cause := regexp_replace(cause, '\m(relation|constraint|column|table|function|schema|field|type|role) ["`]([[:alpha:]_.]+)["`]', '\1 \2', 'g');
    -- A value's own quotes and line breaks are not always escaped. So unless the line has just one clean
    -- pair of double quotes, everything from the first one goes.
    cause := regexp_replace(cause, '^([^"]*)"(?![^"]*"([ ,:.)][^"]*)?$).*', E'\\1\u2026');
    cause := regexp_replace(cause, '".*"|`(.*`|[^`]*$)|(?<![[:alnum:]])''(.*''|[^'']*$)|(?<==)\(.*\)|\{.*', E'\u2026', 'g');
    cause := regexp_replace(cause, '[^[:space:]]+(@|://)[^[:space:]]+', E'\u2026', 'g');
    cause := regexp_replace(cause, '[[:alnum:]_-]*[0-9]([[:alnum:]_.:,/+-]*[[:alnum:]])?|\m[[:lower:]]+_[[:alpha:]]*[[:upper:]][[:alpha:]]*', '#', 'g');
    cause := btrim(left(exception_name || cause, 200), E' \r');
    if status is not null then
        cause := case when cause like '%HTTP #%' then regexp_replace(cause, 'HTTP #', status) else format('%s (%s)', cause, status) end;
    end if;
    return coalesce(nullif(cause, ''), 'unknown error');
end $$;

-- `known` is the class that the worker could tell from the error itself, such as its SQLSTATE or its type.
create or replace function postroom.class_of(error text, known text default null) returns text
language plpgsql immutable as $$
declare
    line constant text := postroom.headline_of(error);
begin
    return coalesce(
        postroom.http_status_in(line),
        left(known, 200),
        'SQLSTATE ' || substring(line from '\mSQLSTATE[ :=[]+([0-9A-Z]{5})\M'),
        postroom.exception_in(error, line),
        postroom.unclassified()
    );
end $$;

-- The cause as the context's actor may read it. `postroom.operated` lists the tenants whose error texts they
-- may read, as an array or as * for all.
create or replace function postroom.shown_cause(tenant text, cause text, public_cause text) returns text
language sql stable parallel safe
return case
    when cause is null or postroom.setting('operated') = '*' then cause
    when tenant = any (nullif(postroom.setting('operated'), '*')::text[]) then cause
    else coalesce(public_cause, postroom.unclassified())
end;

-- The cause of a message's last failed attempt, as the actor may read it.
create or replace function postroom.last_cause(id uuid) returns setof text
language sql stable
begin atomic
    select postroom.shown_cause(a.tenant, a.cause, a.public_cause) from postroom.attempt a
    where a.id = last_cause.id
    order by a.version desc
    limit 1;
end;

grant execute on function postroom.unclassified, postroom.shown_cause, postroom.last_cause to postroom_console, postroom_overview;

-- A purge's share of the work: removes error texts, the causes that were derived from them, and receivers' answers.
create or replace function postroom.forget_errors(ids uuid[]) returns void
language plpgsql as $$
begin
    update postroom.attempt set error = null, cause = coalesce(public_cause, postroom.unclassified()) where id = any (ids);
    update postroom.outcome set cause = coalesce(public_cause, postroom.unclassified()) where id = any (ids) and cause is not null;
    -- Their causes stay in the counts until those are folded. If a fold is under way, the next comes within a second.
    if found and pg_try_advisory_xact_lock(hashtextextended('postroom.fold_counts', 0)) then
        perform postroom.fold_failures(10000, array(select distinct tenant from postroom.outcome where id = any (ids) and cause is not null));
    end if;
    update postroom.answer a set body = null
    from postroom.envelope e
    where e.id = any (ids) and e.kind = 'event' and (a.tenant, a.id) = (e.tenant, e.id) and a.body is not null;
end $$;
