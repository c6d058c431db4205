-- The shops' own tables. None has a unique key, so an effect that happened twice would show.

create schema postroom_demo;

create table postroom_demo.orders (
    tenant   text not null,
    number   text not null,
    status   text not null,
    sku      text not null,
    quantity integer not null constraint quantity_is_positive check (quantity > 0)
);

create table postroom_demo.ledger (
    tenant   text not null,
    payment  text not null,
    number   text not null,
    amount   bigint not null,
    currency text not null
);

create table postroom_demo.stock_moves (
    tenant text not null,
    sku    text not null,
    change integer not null
);

create function postroom_demo.update_stock(m postroom.message) returns void
language plpgsql as $$
declare
    move constant jsonb := convert_from(m.body, 'UTF8')::jsonb;
begin
    -- Stands for slow work, without using the processor.
    if m.event_type = 'stock.recounted' then
        perform pg_sleep(1);
    end if;
    insert into postroom_demo.stock_moves values (m.tenant, move ->> 'sku', (move ->> 'change')::integer);
end $$;
