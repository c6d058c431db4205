-- What could be wrong with the server. Each check lists its offenders, and passes if there are none.
select topic, name, passing, failing, fix, offenders
from (values
    (
        'durability',
        'Commits survive a crash',
        'fsync and full_page_writes are on. Accept and emit commit synchronously whatever the default.',
        'A crash can lose acknowledged messages, since these are off',
        'Turn them on in postgresql.conf, or accept this check if your provider''s storage makes them needless.',
        array(select name from pg_settings where name in ('fsync', 'full_page_writes') and setting = 'off')
    ), (
        'storage',
        'No transaction holds vacuum back',
        'No transaction in this database is older than 15 minutes or a million transactions.',
        'Vacuum cannot clean up behind',
        'End it, or call pg_terminate_backend(pid). Set idle_in_transaction_session_timeout for its login.',
        array(
            select format('pid %s (%s)', pid, concat_ws(', ', usename, nullif(application_name, '')))
            from pg_stat_activity
            where datname = current_database() and usename is not null
              and (backend_xmin is not null or backend_xid is not null)
              and (
                  xact_start < now() - interval '15 minutes' or greatest(age(backend_xmin), age(backend_xid)) > 1000000
              )
        )
    ), (
        'storage',
        'No replication slot is falling behind',
        'No replication slot holds more than 1 GB of WAL.',
        'These slots keep WAL from being removed',
        'Start the slot''s reader, or call pg_drop_replication_slot(name). Set max_slot_wal_keep_size.',
        array(
            select format(
                '%s (%s, %s)', slot_name, case when active then 'active' else 'no reader' end,
                coalesce(pg_size_pretty(pg_current_wal_lsn() - restart_lsn), 'lost')
            )
            from pg_replication_slots
            where not pg_is_in_recovery() and (pg_current_wal_lsn() - restart_lsn > 1073741824 or wal_status = 'lost')
        )
    )
) checks (topic, name, passing, failing, fix, offenders)
