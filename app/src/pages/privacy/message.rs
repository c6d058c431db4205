//! The copies of one message, to export or to purge.

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::admin::{Role, Summary};
use postroom::{Id, State, Tenant};

use crate::actions::privacy::Purge;
use crate::frame::Page;
use crate::kit::{
    Callout, FormDialog, Heading, Opener, Panel, Reason, Shape, StateBadge, Table, Time, Tone, clipped, message_fields,
    message_name, words,
};
use crate::request::{Problem, Url, Visit};

const SHOWN: usize = 100;

fn url(tenant: &Tenant, id: Id, page: &str) -> Url {
    Url::new(format!("/messages/{id}/{page}")).with("tenant", tenant)
}

/// The way here from a message's page.
#[component]
pub fn CopiesLink(tenant: Tenant, id: Id) -> impl IntoView {
    let label = if Visit::current().may(Role::Admin, Some(&tenant)) { "Export or purge" } else { "Export" };
    Visit::current().may(Role::Operator, Some(&tenant)).then(|| {
        view! { <div class="controls"><a class="button small quiet" href=url(&tenant, id, "copies")>{label}</a></div> }
    })
}

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&[])?;
    let (admin, id): (_, Id) = (visit.tenant_admin()?, visit.path_id()?);
    let copies = admin.copies(id).await?;
    let message = copies.iter().find(|copy| copy.id == id).ok_or(Problem::NotFound)?.clone();
    let (title, list) = (format!("Copies of {}", message_name(&message)), Url::list(message.queue.kind()));

    let page = Page::new(title.clone(), move || {
        let tenant = admin.tenant();
        let export = (admin.may(Role::Operator))
            .then(|| view! { <a class="button" href=url(tenant, id, "export") download>"Export"</a> });
        let purge = admin.may(Role::Admin).then(|| purge(&message, &copies));
        let rows = copies.iter().take(SHOWN).map(row).collect_view();
        let rest = (copies.len() > SHOWN).then(|| format!(" {} more are not listed.", copies.len() - SHOWN));
        let columns = vec![("Message", ""), ("Queue", ""), ("State", "w-10"), ("Stored", "w-10 end wide")];
        let back = view! { <a class="back" data-close href=Url::message(tenant, id)>{message_name(&message)}</a> };
        view! {
            {back}
            <Heading title>{export}{purge}</Heading>
            <Panel title="Messages with this content">
                <Table label="Messages with this content" columns>{rows}</Table>
                <p class="remark">
                    "An export or a purge takes them all. What a handler has emitted is a message of its own." {rest}
                </p>
            </Panel>
        }
    });
    Ok(page.under(list.path()))
}

fn row(copy: &Summary) -> AnyView {
    let what = match (copy.correction, copy.replay_of) {
        (true, _) => "Correction",
        (false, Some(_)) => "Replay",
        (false, None) => "Original",
    };
    view! {
        <tr data-key=copy.id.to_string()>
            <td>
                <a class="strong" href=Url::message(&copy.tenant, copy.id)>{what}</a>
                {copy.purged.then(|| view! { <span class="muted">" · purged"</span> })}
            </td>
            {clipped("", copy.queue.name())}
            <td><StateBadge state=copy.state /></td>
            <td class="end wide muted"><Time at=copy.created_at /></td>
        </tr>
    }
    .into_any()
}

fn purge(message: &Summary, copies: &[Summary]) -> AnyView {
    let unfinished = copies.iter().filter(|copy| !matches!(copy.state, State::Completed | State::Discarded)).count();
    let discards = (unfinished > 0).then(|| {
        format!(" It discards {} that will then never be handled.", words::counted(unfinished as i64, "message"))
    });
    let confirm = format!("Purge {} in {}", copies.len(), message.tenant);
    let hidden = message_fields(message);
    view! {
        <Opener dialog="purge" label="Purge" class="button quiet apart" />
        <FormDialog id="purge" title="Purge this message" to=Purge::PATH hidden confirm>
            <Callout tone=Tone::Warning shape=Shape::ALERT>
                <p><strong>"This cannot be undone."</strong>{discards}</p>
            </Callout>
            <p>
                "Payloads, headers, conflicting bodies and error texts are deleted, with earlier reasons in the audit. "
                "Ids, the event type and the ordering key stay, so a resend is still a duplicate."
            </p>
            <Reason />
        </FormDialog>
    }
    .into_any()
}
