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
