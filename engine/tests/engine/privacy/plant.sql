-- Gives TENANT messages in every state, with its marker in every field that a sender, a handler or an operator fills.
do $$
declare
    mark constant text := 'TENANT-marker';
    doc constant json := json_build_object('card', mark, 'large enough to be compressed', repeat(mark, 1000));
    headers constant jsonb := jsonb_build_object(mark, mark);
    facts constant jsonb := jsonb_build_object(
        'source', 'shop', 'consumers', array['later'], 'reason', 'no_tenant', 'detail', mark, 'origin', mark, 'tenant_value', mark,
        'event_type', mark, 'schema_version', 1, 'content_type', mark, 'ordering_key', mark, 'correlation_id', mark,
        'causation_id', mark, 'traceparent', mark, 'tracestate', mark, 'headers', headers
    );
    r postroom.new_receipt;
    m postroom.message;
    name text;
    stray uuid;
begin
    perform set_config('postroom.tenant', 'TENANT', true), set_config('postroom.actor', 'root', true),
            set_config('postroom.error_class', mark, true);

    foreach name in array '{completed,dead,retrying,discarded,corrected,processing,behind,gap}'::text[] loop
        perform postroom.accept(
            'TENANT', 'shop', 'billing', mark || name, mark, doc, content_type => mark, correlation_id => mark, causation_id => mark,
            traceparent => mark, tracestate => mark, headers => headers, fingerprint => convert_to(mark, 'UTF8'),
            ordering_key => mark || case when name in ('behind', 'gap') then 'dead' else name end
        );
    end loop;
    for m in select * from postroom.claim('billing', 100, '1 day') loop
        case replace(m.message_id, mark, '')
            when 'completed' then perform postroom.complete(m.id, m.lease);
            when 'processing' then null;
            when 'retrying' then perform postroom.fail(m.id, m.lease, mark, retry_after => '1 day');
            -- The quoted text is no part of the cause, so the tenants share this incident.
            else perform postroom.fail(m.id, m.lease, format('declined "%s"', mark), permanent => true);
        end case;
    end loop;
    perform postroom.discard(s.id, s.version, mark) from postroom.summary s where s.message_id in (mark || 'discarded', mark || 'gap');
    perform postroom.replay(s.id, s.version, mark || 'replay', mark) from postroom.summary s where s.message_id = mark || 'completed';
    perform postroom.correct(s.id, s.version, mark || 'correction', mark, convert_to(mark, 'UTF8'))
    from postroom.summary s where s.message_id = mark || 'corrected';
    perform postroom.ask_rehearsal(s.id, s.version, convert_to(mark, 'UTF8')) from postroom.summary s where s.message_id = mark || 'dead';

    -- A source and a consumer that the sender made up, a duplicate, a conflict, and a body that it compressed.
    perform postroom.accept('TENANT', mark, mark, 'm', 't', body => body)
    from unnest(array[convert_to(mark, 'UTF8'), convert_to(mark, 'UTF8'), decode('COMPRESSED', 'hex')]) body;

    perform postroom.emit(
        'TENANT', mark, mark, mark, doc, destination => destination, idempotency_key => mark, correlation_id => mark,
        causation_id => mark, traceparent => mark, tracestate => mark, headers => case when destination <> 'cdc' then headers end
    )
    from unnest('{default,cdc}'::text[]) destination;
    -- A cause that the handler sets makes an incident of this tenant alone.
    perform postroom.fail(c.id, c.lease, mark, permanent => true, cause => mark) from postroom.claim('default', kind => 'event') c;

    stray := postroom.set_aside(facts || jsonb_build_object('message_id', mark || 'assigned'), convert_to(mark, 'UTF8'), null);
    perform postroom.read_unrouted(stray, null);
    perform postroom.assign_unrouted(stray, 'TENANT', mark);
    perform postroom.set_aside(facts || jsonb_build_object('message_id', mark || 'resent'), convert_to(mark, 'UTF8'), null);
    perform postroom.accept('TENANT', 'shop', 'later', mark || 'resent', mark, body => convert_to(mark, 'UTF8'));
    perform postroom.resolve_resent();
    perform postroom.set_aside(facts || '{"reason": "no_id", "tenant": "TENANT"}', convert_to(mark, 'UTF8'), null);

    perform postroom.set_backlog_cap(1), postroom.set_retention(0, '1 day', null, null, mark);
    r := jsonb_populate_record(r, facts || jsonb_build_object('tenant', 'TENANT', 'consumer', 'later', 'message_id', mark));
    r.body := convert_to(mark, 'UTF8');
    perform postroom.accept_or_hold(array[r], '{later}');
    perform postroom.pause('TENANT', 'receipt', 'billing', mark, null);

    perform postroom.register('gone', 'TENANT'), postroom.report_problem('receipt', 'gone', 'TENANT', mark);
    update postroom.worker set seen_at = now() - interval '1 hour' where queue = 'gone';
    insert into postroom.renamed (what, old_name, new_name, stage, after)
    values ('consumer', md5(mark), 'renamed' || md5(mark), 'lines', array[mark, 'TENANT']);

    update postroom.incident_review set due_at = '-infinity', conditions_due_at = '-infinity';
    perform set_config('postroom.tenant', '', true), postroom.review_incidents();
    perform postroom.acknowledge_incident(i.id, i.version, mark) from postroom.incident i where i.kind = 'event' and i.public_cause = mark;
end $$;
