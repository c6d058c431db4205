-- Correcting a failing message. A copy with the new payload takes its place, and it is discarded for good with its
-- bytes intact, so that a resend is still a duplicate. Like a replay, the copy stands outside deduplication.

create or replace function postroom.correct(
    original uuid, seen_version bigint, request_id text, reason text, body bytea, out id uuid, out repeated boolean
)
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    new_digest constant text := encode(sha256(body), 'hex');
    old_digest text;
    earlier postroom.audit;
    seen postroom.status;
    e postroom.envelope;
begin
    reason := postroom.checked_reason(reason, required => true);
    earlier := postroom.earlier_request(request_id, null);
    repeated := earlier.id is not null;
    if repeated then
        if (earlier.action, earlier.subject, earlier.version_before, earlier.reason, right(earlier.detail, 64))
            is distinct from ('correct', original, seen_version, reason, new_digest)
        then
            perform postroom.refuse('refused', 'request_id was already used with other arguments', 'request_id');
        end if;
        id := earlier.result;
        return;
    end if;

    seen := postroom.require_allowed(original, seen_version, 'correct', 'corrected');
    e := postroom.envelope_of(seen);
    select encode(sha256(p.body), 'hex') into old_digest from postroom.payload p where p.id = original;
    perform postroom.check_input(case
        when body is null then 'payload is required'
        when new_digest = old_digest then 'payload is the same as the stored one; to try that again, requeue the message'
    end);

    perform postroom.end_as_discarded(original);
    perform postroom.recount(seen.tenant, seen.kind, seen.queue, seen.state, 'DISCARDED');

    e.body := body;
    e.size := octet_length(body);
    e.fingerprint := null;
    e.replay_root := coalesce(e.replay_root, e.id);
    e.replay_of := e.id;
    id := postroom.store(
        e, null, case when (e.kind, e.content_type) = ('event', 'application/json') then convert_from(body, 'UTF8')::json end
    );

    insert into postroom.audit (
        tenant, action, subject, kind, queue, message_id, version_before, version_after, reason, request_id, result, detail
    ) values (
        e.tenant, 'correct', original, e.kind, e.queue, e.message_id, seen.version, seen.version + 1, reason, request_id, id,
        format('SHA-256 from %s to %s', old_digest, new_digest)
    );
end $$;

grant execute on function postroom.correct to postroom_console;
