-- The application behind the tests. While app.fault has a row, its handler fails as a bad build would.

create schema app;

-- No unique key, so that a double effect shows.
create table app.fault (permanent boolean not null default true);
create table app.effect (tenant text, message_id text, position serial);

create function app.record(m postroom.message) returns void
language plpgsql as $$
begin
    if m.event_type = 'poison' then
        perform postroom.give_up(format('cannot decode %s', m.message_id));
    elsif m.event_type = 'charge' then
        perform (convert_from(m.body, 'UTF8')::json ->> 'cents')::integer;
    elsif m.event_type = 'throttled' then
        perform postroom.retry_after('1 hour', 'the bank answered 429');
    elsif m.event_type = 'flaky' and m.attempt <= 3 then
        perform postroom.retry_after('0', format('attempt %s timed out', m.attempt));
    elsif exists (select from app.fault where permanent) then
        perform postroom.give_up(format('ledger entry %s is locked', m.id));
    elsif exists (select from app.fault) then
        raise 'ledger entry % is locked', m.id;
    end if;
    insert into app.effect values (m.tenant, m.message_id);
    if m.event_type = 'order.placed' then
        perform postroom.emit(m.tenant, 'order', m.message_id, 'invoice.issued', '{}');
    end if;
end $$;
