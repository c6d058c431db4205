-- Indexes for the filters of lists and runs, and for search.
-- In the first two, the condition on `size` holds for every row, and keeps the planner from using them to look up an
-- identity. As a column, it gives an order that the primary key cannot, so a list never walks that instead. The columns
-- after it rule out a second filter's misfits without a read of the table.

-- step: index messages by event type
create index concurrently envelope_by_type on postroom.envelope (event_type collate "C", tenant, id, size, queue, source)
    where size >= 0;

-- step: index receipts by source
create index concurrently envelope_by_source on postroom.envelope (source, tenant, id, size, queue) where source <> '' and size >= 0;

-- step: index events by aggregate
create index concurrently envelope_by_aggregate on postroom.envelope (aggregate_id collate "C", id) where aggregate_id is not null;

-- step: index messages by correlation id in order
create index concurrently envelope_by_correlation_id on postroom.envelope (correlation_id, id) where correlation_id is not null;

-- step: drop the index that has no order
drop index postroom.envelope_by_correlation;

-- step: index unrouted deliveries by their sender's id
-- A hash, since nothing limits the length of an invalid id.
create index concurrently unrouted_by_message_id on postroom.unrouted using hash (message_id) where resolved_at is null;

-- step: let a run hold live messages
alter table postroom.run_item
    add column live     boolean not null default false, -- it was frozen while workers could still move it
    add column acted_on bigint;                         -- the version that it had when the run came to it
grant insert (live), update (acted_on) on postroom.run_item to postroom_console;
