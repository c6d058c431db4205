-- A purge looks for the conflicts that arrived after their receipt was purged.

-- step: index the conflicts that have a body
create index concurrently conflict_with_body on postroom.conflict (at) where body is not null;
