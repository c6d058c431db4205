-- Brokers that cannot be reached.

-- Each replica reports on each of its broker sources every few seconds. A null error says that it reaches the broker.
create or replace function postroom.report_broker(source text, error text) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    if error is null then
        delete from postroom.broker_outage o where o.source = report_broker.source;
        return;
    end if;
    insert into postroom.broker_outage as o (source, since, seen_at, error) values (source, now(), now(), left(error, 500))
    on conflict on constraint broker_outage_pkey do update
        set since = case when o.seen_at > now() - interval '5 minutes' then o.since else now() end,
            seen_at = now(), error = excluded.error;
end $$;

grant execute on function postroom.report_broker to postroom_worker;

-- The outages that have lasted longer than a reconnection does. One lapses when its source has left the configuration.
create or replace view postroom.lost_source with (security_invoker) as
    select source, since, error from postroom.broker_outage
    where seen_at >= since + interval '25 seconds' and seen_at > now() - interval '5 minutes';

-- For the health check. A destination finds out by sending, so its incident is that of its failing events, under the
-- causes that the connectors give. Its broker is back once it has delivered again.
create or replace function postroom.lost_brokers() returns setof text
language sql stable security definer set search_path = pg_catalog, pg_temp
begin atomic
    select format('the source %s (%s)', s.source, s.error) from postroom.lost_source s where postroom.all_tenants()
    union
    select format('the destination %s (%s)', i.queue, i.public_cause)
    from postroom.incident i
    where postroom.all_tenants() and i.resolved_at is null and i.calm_since is null and (i.type, i.kind) = ('failing', 'event')
      and i.public_cause in ('RabbitMQ is unreachable', 'Kafka is unreachable', 'SQS is unreachable')
      and not exists (
          select from postroom.overall_history h
          where h.minutes in (1, 60) and h.at > i.failed_at and (h.kind, h.queue) = (i.kind, i.queue) and h.completed > 0
      );
end;

grant execute on function postroom.lost_brokers to postroom_overview;
