-- A value that is encrypted under POSTROOM_SECRET_KEY, for the tenant of its row. A rotation finds these by their type.

-- step: add the type of encrypted values
create domain postroom.encrypted as bytea;
