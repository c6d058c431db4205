-- step: let an unrouted delivery show the value that gave no tenant
alter table postroom.unrouted add column tenant_value text;
grant select (tenant_value) on postroom.unrouted to postroom_overview;
