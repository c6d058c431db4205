-- What Debezium may read: new events bound for `cdc`. Run this once, as the login that migrates.
--
-- Without the filter, events that a relay sends would be sent twice. Without `publish`, retention's
-- deletes would need the destination in the table's replica identity, and fail.
create publication postroom_cdc
    for table postroom.event where (destination = 'cdc')
    with (publish = 'insert');
