-- What is wrong with the server, as three lists of offenders.
select
    array(
        select name from pg_settings where name in ('fsync', 'full_page_writes') and setting = 'off'
    ) as unsafe_settings,
    array(
        select format('pid %s (%s)', pid, concat_ws(', ', usename, nullif(application_name, '')))
        from pg_stat_activity
        where datname = current_database() and usename is not null
          and (backend_xmin is not null or backend_xid is not null)
          and (xact_start < now() - interval '15 minutes' or greatest(age(backend_xmin), age(backend_xid)) > 1000000)
    ) as old_transactions,
    array(
        select format(
            '%s (%s, %s)', slot_name, case when active then 'active' else 'no reader' end,
            coalesce(pg_size_pretty(pg_current_wal_lsn() - restart_lsn), 'lost')
        )
        from pg_replication_slots
        where not pg_is_in_recovery() and (pg_current_wal_lsn() - restart_lsn > 1073741824 or wal_status = 'lost')
    ) as lagging_slots
