use postroom::admin::{Admin, IncidentState, IncidentType, Paging};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub struct Incidents(Family<[(&'static str, &'static str); 1], Gauge>);

impl Incidents {
    pub fn register(registry: &mut Registry) -> Self {
        let open = Family::default();
        registry.register("incidents_open", "Incidents that are open and not snoozed", open.clone());
        Self(open)
    }

    pub async fn read(&self, admin: &Admin) -> postroom::Result<()> {
        self.0.clear();
        let all = Paging { limit: Paging::MAX_LIMIT, cursor: None };
        let open = admin.without_errors().incidents(None, Some(IncidentState::Open), all).await?.items;
        for of in IncidentType::ALL {
            let count =
                open.iter().filter(|incident| incident.r#type == of && incident.snoozed_until.is_none()).count();
            self.0.get_or_create(&[("type", of.as_str())]).set(count as i64);
        }
        Ok(())
    }
}
