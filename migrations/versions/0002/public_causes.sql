-- A cause that is derived from an error's text can hold personal data. `public_cause` is what viewers read in its
-- place: the cause that the handler set, or else the error's class. Where it is null they read neither.

-- step: give attempt a public cause
alter table postroom.attempt add column public_cause text collate "C";
grant select (public_cause) on postroom.attempt to postroom_overview;

-- step: give outcome a public cause
alter table postroom.outcome add column public_cause text collate "C";

-- step after code: fill in the public causes
-- Version 1 did not record where a cause came from. It was derived if version 1's rules make it from the error.
-- Once the error is purged, a cause is public only if it is Postroom's own, or has a digit, which those rules remove.
with batch as (
    select distinct id
    from (select id from postroom.attempt where id > coalesce($1::text::uuid, postroom.first_id('epoch')) order by id limit 300) first
), judged as (
    select a.id, a.version, a.error, a.cause,
           case
               when a.error is not null then a.cause = coalesce(nullif(btrim(left(s6, 200), E' \r'), ''), 'unknown error')
               else a.cause !~ '[0-9]|^(SQS|Kafka): \w+$' and a.cause not in (
                   'worker crashed', 'deadline exceeded', 'undecodable payload', 'swallowed SQL error',
                   'handler ended its transaction', 'unhandled schema version', 'unhandled event type',
                   'the endpoint did not answer', 'not an SQS queue name', 'too large for SQS', 'SQS is unreachable',
                   'not a Kafka topic name', 'Kafka is unreachable', 'too large for the Kafka topic',
                   'Kafka did not take the record', 'RabbitMQ did not confirm the message', 'RabbitMQ is unreachable',
                   'RabbitMQ could not route the message', 'RabbitMQ rejected the message', 'the event does not fit AMQP'
               )
           end as derived
    from postroom.attempt a,
         left(split_part(btrim(a.error, E' \t\r\n'), E'\n', 1), 1000) s1,
         regexp_replace(s1, '\m(relation|constraint|column|table|function|schema|field|type|role) ["`]([[:alpha:]_.]+)["`]', '\1 \2', 'g') s2,
         regexp_replace(s2, '^([^"]*)"(?![^"]*"([ ,:.)][^"]*)?$).*', E'\\1\u2026') s3,
         regexp_replace(s3, '".*"|`(.*`|[^`]*$)|(?<![[:alnum:]])''(.*''|[^'']*$)|(?<==)\(.*\)|\{.*', E'\u2026', 'g') s4,
         regexp_replace(s4, '[^[:space:]]+(@|://)[^[:space:]]+', E'\u2026', 'g') s5,
         regexp_replace(s5, '[[:alnum:]_-]*[0-9]([[:alnum:]_.:,/+-]*[[:alnum:]])?|\m[[:lower:]]+_[[:alpha:]]*[[:upper:]][[:alpha:]]*', '#', 'g') s6
    where a.id = any (array(select id from batch)) and a.public_cause is null
), attempts as (
    update postroom.attempt a
    set public_cause = case when j.derived then postroom.class_of(j.error) else j.cause end,
        cause = case
            when j.derived and j.error is not null and j.cause = 'Traceback (most recent call last):' then postroom.cause_of(j.error)
            else j.cause
        end
    from judged j
    where (a.id, a.version) = (j.id, j.version) and a.public_cause is null
    returning a.id, a.version, a.cause, a.public_cause
), outcomes as (
    update postroom.outcome o
    set cause = last.cause, public_cause = last.public_cause
    from (select distinct on (id) id, cause, public_cause from attempts order by id, version desc) last
    where o.id = last.id and o.cause is not null and o.public_cause is null
)
select id::text from batch order by batch.id desc limit 1;

-- step after code: take the derived causes out of runs
update postroom.run r
set cause = case when r.cause is not null then coalesce((
        select a.public_cause
        from (select i.id, i.version from postroom.run_item i where i.run = r.id order by i.id limit 1) i
        join postroom.attempt a on (a.id, a.version) = (i.id, i.version - 1)
    ), postroom.unclassified()) end,
    stop_reason = split_part(r.stop_reason, ', most often with: ', 1),
    stop_example = coalesce(r.stop_example, (
        select a.id
        from postroom.run_item i
        join postroom.attempt a on a.id = coalesce(i.result, i.id)
        where i.run = r.id and i.wave = r.wave and i.failed and r.stop_reason like '%, most often with: %'
        order by a.cause = split_part(r.stop_reason, ', most often with: ', 2) desc
        limit 1
    ))
where r.cause is not null or r.stop_reason like '%, most often with: %';
