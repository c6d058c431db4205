-- Keys that expire and belong to a person, and the link that signs an account in while passwords are off.

-- step: give api_key an expiry and an owner
alter table postroom.api_key
    add column expires_at timestamptz,
    -- The account that made it, directly or through another key. That person may still know its secret.
    add column owner uuid;

-- step: give account a sign-in link
alter table postroom.account add column link_hash bytea, add column link_expires_at timestamptz;

-- step after code: find the owners of existing keys
with recursive owned (id, actor, owner) as (
    select k.id, format('%s (%s)', k.name, k.hint), a.id
    from postroom.api_key k
    join postroom.account a on a.email = k.created_by and a.created_at <= k.created_at
    union
    select k.id, format('%s (%s)', k.name, k.hint), owned.owner
    from postroom.api_key k
    join owned on owned.actor = k.created_by
)
update postroom.api_key k set owner = owned.owner from owned where owned.id = k.id and k.owner is null;
