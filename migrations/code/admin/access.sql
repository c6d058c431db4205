-- What a credential may do.

-- Whether an operator or key may act on a tenant now. A recovery run asks before each step, so
-- that it ends with its starter's grant. An identity provider confirms a person's grants only when
-- they sign in, so a run relies on those for a day.
create or replace function postroom.may_operate(credential uuid, tenant text) returns boolean
language sql stable security definer set search_path = pg_catalog, pg_temp as $$
    select exists (
        select
        from (
            select g.tenant, g.role
            from postroom.account_grant g
            join postroom.account a on a.id = g.operator
            where g.operator = credential and (a.sso_issuer is null or a.signed_in_at > now() - interval '1 day')
            union all
            select k.tenant, k.role from postroom.api_key k
            where k.id = credential and (k.expires_at is null or k.expires_at > now())
        ) held
        where held.role in ('operator', 'admin')
          and (held.tenant is null or held.tenant = may_operate.tenant)
    )
$$;
