-- Incidents that begin together, as after a bad deploy, share one alert.

-- step: group incidents for their alerts
-- The id of the group's first incident, which may be its own. It is null until the incident has opened.
alter table postroom.incident add column alert_group uuid;
grant select (alert_group) on postroom.incident to postroom_overview;

-- step: index incidents by their group
create index concurrently incident_by_alert_group on postroom.incident (alert_group);
