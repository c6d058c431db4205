use postroom::admin::{AccessReport, PayloadReach, Reader};

use super::output::{Output, blank, hint, row, time};

pub fn print(report: &AccessReport, output: Output) -> anyhow::Result<()> {
    output.either(report, || {
        let reader = |sort: &str, reader: &Reader| {
            let scope = if reader.all_tenants { "all tenants" } else { report.tenant.as_str() };
            let way = if reader.single_sign_on { ", through single sign-on" } else { "" };
            row![sort, reader.name, "recorded", time(reader.used_at), format!("{} on {scope}{way}", reader.role)]
        };
        let logins = report.logins.iter().map(|login| {
            let reach = if login.payloads == PayloadReach::All { "reads all" } else { "reads some" };
            row!["database login", login.name, "not recorded", "", format!("{reach}: {}", login.abilities().join("; "))]
        });
        let people = report.people.iter().map(|person| reader("person", person));
        let keys = report.keys.iter().map(|key| reader("key", key));
        output.line(format_args!("Who can read the payloads of {}:", report.tenant))?;
        output.table(["type", "name", "its reads", "last used", "why"], people.chain(keys).chain(logins))?;

        output.line("")?;
        output.line("Who did:")?;
        let readings = report.readings.iter().map(|it| {
            let what = format!("{}{}", it.action, if it.across_tenants { " (across tenants)" } else { "" });
            let (actor, login) = (blank(it.actor.as_ref()), blank(it.login.as_ref()));
            row![actor, login, it.channel, what, it.count, time(it.first_at), time(it.last_at)]
        });
        output.table(["actor", "login", "channel", "action", "rows", "first", "last"], readings)?;
        if report.more {
            hint("There are more: narrow the period with --since and --until.");
        }
        output.line("")?;
        report.limits.iter().try_for_each(|limit| output.line(limit))
    })
}
