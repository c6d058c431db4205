-- Drops the functions and views that define.sql retired. One that a user's object depends on stays.

declare
    retired record;
    dropped boolean := true;
begin
    -- They can depend on each other, so each pass may free some for the next.
    while dropped loop
        dropped := false;
        for retired in
            with marked as materialized (select classoid, objoid from pg_description where description = 'retired')
            select o.type, o.identity
            from marked, pg_identify_object(classoid, objoid, 0) o
            where o.schema = 'postroom' and o.type in ('function', 'procedure', 'view')
        loop
            begin
                execute format('drop %s %s', retired.type, retired.identity);
                dropped := true;
            exception when dependent_objects_still_exist then
                null;
            end;
        end loop;
    end loop;
end;
