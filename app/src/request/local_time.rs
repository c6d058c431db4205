//! A form holds times in the operator's zone, which it names in a field `zone`. An address holds them in UTC, so that it
//! means the same to everyone.

use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use chrono_tz::Tz;

use super::{Problem, Url, parse_time};

impl Url {
    /// The address for what a form of filters sent.
    pub fn in_utc(&self) -> Result<Self, Problem> {
        let mut url = self.without("zone");
        if let Some(zone) = self.get::<Tz>("zone")? {
            for name in ["since", "until"] {
                let at = self.text(name).map(|text| parse_local_time(name, text, Some(zone))).transpose()?;
                url = url.maybe(name, at.map(|at| at.to_rfc3339_opts(SecondsFormat::Secs, true)));
            }
        }
        Ok(url)
    }
}

/// Where clocks go back, a range takes in both of the hours that its end could mean.
pub fn parse_local_time(name: &str, text: &str, zone: Option<Tz>) -> Result<DateTime<Utc>, Problem> {
    let Some(zone) = zone else { return parse_time(name, text) };
    let parsed = |format| NaiveDateTime::parse_from_str(text, format).ok();
    let local = parsed("%Y-%m-%dT%H:%M:%S").or(parsed("%Y-%m-%dT%H:%M")).map(|time| time.and_local_timezone(zone));
    let at = local.and_then(|local| if name.ends_with("since") { local.earliest() } else { local.latest() });
    at.map(|at| at.to_utc()).ok_or_else(|| Problem::invalid(name, &format!("must be a time that exists in {zone}")))
}
