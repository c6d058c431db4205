-- The application under test. A message's type says what its handler does.

create schema app;

-- No unique key, so an effect that happens twice shows.
create table app.effects (
    position     bigint generated always as identity,
    receipt      uuid,
    event        uuid,
    replayed     boolean,
    tenant       text collate "C",
    context      text collate "C",
    message_id   text collate "C",
    event_type   text,
    ordering_key text collate "C",
    body         bytea
);

-- Numbers each aggregate's events in the order of their commits.
create table app.accounts (tenant text, account text, entries integer, primary key (tenant, account));

-- While it has a row, the handlers of hanging messages do not end.
create table app.misbehaving ();

create function app.wait_at_gate() returns void
language sql set lock_timeout = 0
return pg_advisory_xact_lock_shared(1);

create function app.hold_commit() returns trigger
language plpgsql as $$
begin
    perform app.wait_at_gate();
    return null;
end $$;

create constraint trigger hold after insert on postroom.envelope initially deferred
for each row when (new.event_type = 'held_in_accept') execute function app.hold_commit();

create constraint trigger hold after insert on app.effects initially deferred
for each row when (new.event_type = 'held_in_commit') execute function app.hold_commit();

create function app.was_requeued(id uuid) returns boolean
language sql security definer
return exists (select from postroom.audit a where a.subject = was_requeued.id and a.action = 'requeue');

create function app.record(m postroom.message) returns void
language plpgsql as $$
declare
    account_id text;
    entry integer;
    event uuid;
begin
    if m.event_type = 'held_after_claim' then
        perform app.wait_at_gate();
    end if;
    while m.event_type = 'hanging' and exists (select from app.misbehaving) loop
        perform pg_sleep(0.1);
    end loop;

    if m.event_type <> 'plain' then
        account_id := abs(hashtext(m.message_id) % current_setting('app.accounts')::integer);
        insert into app.accounts as a values (m.tenant, account_id, 1)
        on conflict (tenant, account) do update set entries = a.entries + 1
        returning a.entries into entry;
        event := postroom.emit(m.tenant, 'account', account_id, 'account.credited', to_json(entry));
    end if;
    insert into app.effects (receipt, event, replayed, tenant, context, message_id, event_type, ordering_key, body)
    values (
        m.id, event, m.replay_of is not null, m.tenant, postroom.current_tenant(), m.message_id, m.event_type,
        m.ordering_key, m.body
    );

    -- These come after the writes, so that there is something to roll back.
    if m.event_type = 'held_before_commit' then
        perform app.wait_at_gate();
    elsif m.event_type = 'flaky' and m.attempt = 1 then
        raise 'the first attempt fails';
    elsif m.event_type = 'poison' then
        if not app.was_requeued(m.id) then
            perform postroom.give_up('this needs an operator');
        end if;
    end if;
end $$;

grant usage on schema app to public;
grant all on all tables in schema app to public;
