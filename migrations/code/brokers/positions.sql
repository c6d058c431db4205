-- A message with no id of its own is known by its position in the broker's log. Positions start again when a topic
-- is made anew, so a second message at one position gets a longer id, which has part of its fingerprint.

-- Whether a message must take the longer id. A receipt of schema 1 has no fingerprint, so only its body tells: the
-- answer is then null, unless `body` is given.
create or replace function postroom.needs_longer_id(source text, id text, longer_id text, fingerprint bytea, body bytea)
returns boolean
language plpgsql stable security definer
set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
declare
    holder postroom.envelope;
    arriving postroom.envelope;
    taken boolean := false;
begin
    for holder.message_id, holder.id, holder.event_type, holder.schema_version, holder.fingerprint in
        select * from (
            select e.message_id, e.id, e.event_type, e.schema_version, e.fingerprint
            from postroom.envelope e
            where e.message_id in (needs_longer_id.id, longer_id) and e.replay_of is null
              and postroom.current_name('source', e.source) = postroom.current_name('source', needs_longer_id.source)
            union all
            select h.message_id, null, null, null, h.fingerprint
            from postroom.held h
            where h.message_id in (needs_longer_id.id, longer_id)
              and postroom.current_name('source', h.source) = postroom.current_name('source', needs_longer_id.source)
        ) known
        order by known.message_id <> longer_id
    loop
        -- It keeps the longer id even once retention has dropped the message that had the short one.
        if holder.message_id = longer_id then
            return true;
        elsif holder.fingerprint = fingerprint then
            return false;
        elsif holder.fingerprint is null and holder.id is not null then
            if body is null then
                return null;
            end if;
            arriving := holder;
            arriving.body := body;
            if postroom.same_content(holder, arriving, compare => true) then
                return false;
            end if;
        end if;
        taken := true;
    end loop;
    return taken;
end $$;

grant execute on function postroom.needs_longer_id to postroom_app;
