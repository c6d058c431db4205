-- Sealing the audit. docs/audit.md specifies what is hashed, and engine/src/admin/audit/link.rs checks it without
-- this code. Chains that are stored depend on every byte of it.

create or replace function postroom.hashed_field(value text) returns text
language sql immutable
return coalesce(octet_length(value)::text || ':' || value, '-');

create or replace function postroom.hashed_time(at timestamptz) returns text
language sql stable
return '27:' || to_char(at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"');

-- Seals the oldest rows that wait, and returns how many. It returns 0 while another session is sealing.
create or replace function postroom.seal_audit() returns integer
language plpgsql security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off set jit = off as $$
declare
    sealed_time constant timestamptz := clock_timestamp();
    head record;
    batch uuid[];
    entry record;
    chain text;
    last_place bigint;
    last_hash text;
    ids uuid[];
    tenants text[];
    places bigint[];
    salts text[];
    digests text[];
    hashes text[];
    n integer := 0;
begin
    if not exists (select from postroom.audit_unsealed) then
        return 0;
    end if;
    select h.rows, h.hash into head from postroom.audit_head h for update skip locked;
    if not found then
        return 0;
    end if;

    -- An erasure locks its rows here. They are read in a later statement, which sees what it has committed.
    with taken as (
        delete from postroom.audit_unsealed u
        where u.id = any (array(select w.id from postroom.audit_unsealed w order by w.id limit 2000 for update skip locked))
        returning u.id
    )
    select array_agg(t.id) into batch from taken t;

    for entry in
        with salted as materialized (
            select a.id, a.at, a.tenant, a.actor, a.login, a.channel, a.action, a.subject, a.kind, a.queue,
                   a.version_before, a.version_after, a.result, a.run, a.message_id, a.reason, a.request_id, a.detail,
                   case when coalesce(a.message_id, a.reason, a.request_id, a.detail) is not null
                       then encode(uuid_send(gen_random_uuid()), 'hex')
                   end as salt
            from postroom.audit a
            where a.id = any (batch)
              and (select s.number from postroom.audit_seal s where s.id = a.id) is null
        )
        select a.id, coalesce(a.tenant, '') as chain, a.salt,
               encode(sha256(convert_to(
                   '32:' || a.salt || postroom.hashed_field(a.message_id) || postroom.hashed_field(a.reason)
                       || postroom.hashed_field(a.request_id) || postroom.hashed_field(a.detail),
                   'UTF8'
               )), 'hex') as text_digest,
               concat(
                   postroom.hashed_time(sealed_time), postroom.hashed_field(a.id::text), postroom.hashed_time(a.at),
                   postroom.hashed_field(a.tenant), postroom.hashed_field(a.actor), postroom.hashed_field(a.login),
                   postroom.hashed_field(a.channel), postroom.hashed_field(a.action), postroom.hashed_field(a.subject::text),
                   postroom.hashed_field(a.kind), postroom.hashed_field(a.queue),
                   postroom.hashed_field(a.version_before::text), postroom.hashed_field(a.version_after::text),
                   postroom.hashed_field(a.result::text), postroom.hashed_field(a.run::text)
               ) as fields
        from salted a
        order by chain, a.id
    loop
        if chain is distinct from entry.chain then
            chain := entry.chain;
            select s.place, encode(s.hash, 'hex') into last_place, last_hash
            from postroom.audit_seal s
            where s.tenant = entry.chain
            order by s.place desc
            limit 1;
        end if;
        last_place := coalesce(last_place, 0) + 1;
        last_hash := encode(sha256(convert_to(
            '64:' || coalesce(last_hash, repeat('0', 64)) || postroom.hashed_field(last_place::text) || entry.fields
                || postroom.hashed_field(entry.text_digest),
            'UTF8'
        )), 'hex');
        head.hash := encode(sha256(convert_to('64:' || head.hash || '64:' || last_hash, 'UTF8')), 'hex');

        n := n + 1;
        ids[n] := entry.id;
        tenants[n] := chain;
        places[n] := last_place;
        salts[n] := entry.salt;
        digests[n] := entry.text_digest;
        hashes[n] := last_hash;
    end loop;

    if n > 0 then
        insert into postroom.audit_seal (tenant, place, number, id, sealed_at, salt, text_digest, hash)
        select s.tenant, s.place, head.rows + s.n, s.id, sealed_time, decode(s.salt, 'hex'), decode(s.digest, 'hex'),
               decode(s.hash, 'hex')
        from unnest(tenants, places, ids, salts, digests, hashes) with ordinality s (tenant, place, id, salt, digest, hash, n);
        update postroom.audit_head h set rows = head.rows + n, hash = head.hash, sealed_at = sealed_time where h.only_row;
        -- A checkpoint may be saved as soon as this commits.
        perform postroom.commit_durably();
    end if;
    return n;
end $$;

grant execute on function postroom.seal_audit to postroom_worker;
