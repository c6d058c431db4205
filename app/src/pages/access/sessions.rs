use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::access::{OpenSession, SignInMethod};

use crate::actions::session::EndSessions;
use crate::kit::{Badge, Form, FormDialog, Opener, Panel, Table, Time, Tone, clipped, fields};
use crate::request::Visit;

/// In the order in which to look for them, since each browser also claims to be those after it.
const BROWSERS: [(&str, &str); 5] =
    [("Edg", "Edge"), ("OPR/", "Opera"), ("Firefox/", "Firefox"), ("Chrome/", "Chrome"), ("Safari/", "Safari")];
const SYSTEMS: [(&str, &str); 6] = [
    ("iPhone", "an iPhone"),
    ("iPad", "an iPad"),
    ("Android", "Android"),
    ("Windows", "Windows"),
    ("Mac OS", "macOS"),
    ("Linux", "Linux"),
];

#[component]
pub fn Sessions(email: String, sessions: Vec<OpenSession>) -> impl IntoView {
    if sessions.is_empty() {
        return view! { <Panel title="Sessions"><p class="remark">"No browser is signed in."</p></Panel> }.into_any();
    }
    let columns =
        vec![("Browser", "name"), ("Signed in", ""), ("Since", "w-8"), ("Until", "w-8 wide"), ("Actions", "w-8")];
    let rows = sessions.iter().map(|session| row(&email, session)).collect_view();
    let aside = view! { <Opener dialog="end-sessions" label="End all" class="button small" /> };
    let (title, hidden) = (format!("End every session of {email}"), fields([("operator", &email)]));
    let provider = sessions.iter().any(|session| session.method == SignInMethod::Provider).then_some(
        " A browser that is still signed in at the identity provider can come back, so end its session there too.",
    );
    view! {
        <Panel title="Sessions" aside=aside.into_any()>
            <Table label="Sessions" class="stacks" columns>{rows}</Table>
        </Panel>
        <FormDialog id="end-sessions" title to=EndSessions::PATH hidden confirm="End all">
            <p>"Each browser is signed out at its next request."{provider}</p>
        </FormDialog>
    }
    .into_any()
}

fn row(email: &str, session: &OpenSession) -> AnyView {
    let visit = Visit::current();
    let method = match session.method {
        SignInMethod::Provider => "Through single sign-on",
        SignInMethod::Link => "By a link",
        _ => "With a password",
    };
    let from = session.address.as_ref().map(|address| format!(", from {address}")).unwrap_or_default();
    let action = if visit.admin.principal().name == email && session.holds(&visit.ticket) {
        view! { <Badge text="This browser" tone=Tone::Active /> }.into_any()
    } else {
        let hidden = fields([("operator", &email), ("id", &session.id)]);
        view! { <Form to=EndSessions::PATH hidden><button class="button small quiet">"End"</button></Form> }.into_any()
    };
    let (started, expires) = (session.started_at, session.expires_at);
    view! {
        <tr>
            <td class="main strong" title=session.user_agent.clone()>{browser(session.user_agent.as_deref())}</td>
            {clipped("below", format!("{method}{from}"))}
            <td class="below muted" data-label="Since"><Time at=started /></td>
            <td class="wide muted"><Time at=expires /></td>
            <td class="actions">{action}</td>
        </tr>
    }
    .into_any()
}

/// "Firefox on Linux"
fn browser(user_agent: Option<&str>) -> String {
    let Some(text) = user_agent else { return "Unknown".into() };
    let find =
        |known: &[(&str, &'static str)]| known.iter().find(|(mark, _)| text.contains(mark)).map(|(_, name)| *name);
    match (find(&BROWSERS), find(&SYSTEMS)) {
        (Some(browser), Some(system)) => format!("{browser} on {system}"),
        _ => text.to_owned(),
    }
}
