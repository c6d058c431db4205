use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::Tenant;
use postroom::admin::{Keep, Role, TenantRetention};

use crate::actions::privacy::SetRetention;
use crate::kit::{Field, FormDialog, Opener, Panel, Reason, fact, fields, typed};
use crate::request::Visit;

#[component]
pub fn Retention(tenant: Tenant, retention: TenantRetention) -> impl IntoView {
    let settings = [
        ("purge_after", "Purge payloads after", retention.purge_after, "They can then no longer be replayed."),
        (
            "drop_receipts_after",
            "Drop receipts after",
            retention.drop_receipts_after,
            "A resend is then a new message.",
        ),
        (
            "drop_events_after",
            "Drop events after",
            retention.drop_events_after,
            "Their idempotency keys are then free.",
        ),
    ];
    let shown = settings.map(|(_, label, keep, _)| {
        let value = match keep {
            Keep::Default => "As configured for all tenants".to_owned(),
            Keep::Forever => "Never".to_owned(),
            age => age.to_string(),
        };
        fact(label, Some(value))
    });
    let input = |(name, label, keep, hint): (&'static str, &'static str, Keep, &'static str)| {
        let stored = (keep != Keep::Default).then(|| keep.to_string());
        view! {
            <Field label name hint>
                <input name=name value=typed(name).or(stored) autocomplete="off" autofocus={name == "purge_after"} />
            </Field>
        }
    };
    let dialog = Visit::current().may(Role::Admin, None).then(|| {
        let hidden = fields([("tenant", &tenant), ("version", &retention.version)]);
        let (title, confirm) = (format!("Retention of {tenant}"), format!("Save for {tenant}"));
        view! {
            <Opener dialog="retention" label="Change" class="button small" />
            <FormDialog id="retention" title to=SetRetention::PATH hidden confirm>
                <p>
                    "Write a time such as “90 days”, or “never”. Leave a field blank to follow the configuration. "
                    "What is older already is deleted within moments."
                </p>
                {settings.map(input).collect_view()}
                <Reason />
            </FormDialog>
        }
    });
    view! {
        <Panel title="Retention" aside=dialog.into_any()>
            <dl class="facts">{shown.collect_view()}</dl>
            <p class="remark">"Each time counts from when a message is completed or discarded. Unfinished and dead ones stay."</p>
        </Panel>
    }
}
