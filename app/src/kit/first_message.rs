use leptos::prelude::*;
use postroom::admin::Role;

use super::{Empty, Shape};
use crate::islands::CopyButton;
use crate::request::Visit;

/// Shown until there is a message: how to send one.
#[component]
pub fn FirstMessage(#[prop(optional)] outbox: bool) -> impl IntoView {
    let visit = Visit::current();
    let own = visit.tenant.as_ref().or(visit.named_tenants(Role::Viewer).first().copied());
    let tenant = own.map_or("acme".into(), |name| name.as_str().replace('\'', "''"));
    let (how, statement) = if outbox {
        (
            "Emit an event inside one of your own transactions. It exists only if that commits.",
            format!(
                "select postroom.emit(\n  tenant         => '{tenant}',\n  aggregate_type => 'order',\n  \
                 aggregate_id   => '1001',\n  event_type     => 'order.paid',\n  \
                 payload        => '{{\"total\": 42}}');"
            ),
        )
    } else {
        (
            "Send a first message from psql. Webhooks, brokers and the HTTP API arrive the same way.",
            format!(
                "select postroom.accept(\n  tenant     => '{tenant}',\n  source     => 'shop',\n  \
                 consumer   => 'billing',\n  message_id => 'order-1001',\n  \
                 event_type => 'order.placed',\n  payload    => '{{\"total\": 42}}');"
            ),
        )
    };
    view! {
        <Empty shape=Shape::MARK title="Nothing here yet">
            <p>{how}</p>
            <div class="snippet">
                <pre id="first-message" tabindex="0">{statement}</pre>
                <CopyButton of="first-message".into() what="SQL".into() />
            </div>
        </Empty>
    }
}
