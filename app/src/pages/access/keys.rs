use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::access::ApiKey;

use super::{GrantFields, grant_name};
use crate::actions::access::{AddKey, RevokeKey};
use crate::kit::{Field, FormDialog, Opener, Panel, Table, Time, clipped, fields, typed, words};

#[component]
pub fn Keys(keys: Vec<ApiKey>) -> impl IntoView {
    let columns = vec![
        ("Name", "name"),
        ("Starts with", "w-10"),
        ("Role", ""),
        ("Made by", "w-14 wide"),
        ("Last used", "w-8 end wide"),
        ("Actions", "w-6"),
    ];
    let content = if keys.is_empty() {
        view! { <p class="remark">"There are no keys yet. A key lets a program use the HTTP API."</p> }.into_any()
    } else {
        let rows = keys.iter().map(row).collect_view();
        view! { <Table label="API keys" class="stacks" columns>{rows}</Table> }.into_any()
    };
    let aside = view! { <Opener dialog="add-key" label="Add a key" class="button small primary" /> };
    view! {
        <Panel title="API keys" aside=aside.into_any()>{content}</Panel>
        <FormDialog id="add-key" title="Add an API key" to=AddKey::PATH confirm="Add">
            <p>"The key is shown once. Only its hash is stored."</p>
            <Field label="Name"><input name="name" value=typed("name") autocomplete="off" required autofocus /></Field>
            <GrantFields for_key=true />
            <div class="sender-only stack">
                <Field label="Sources" hint="Separated by commas. Blank allows any.">
                    <input name="sources" value=typed("sources") />
                </Field>
                <Field label="Consumers" hint="Separated by commas. Blank allows any.">
                    <input name="consumers" value=typed("consumers") />
                </Field>
            </div>
        </FormDialog>
    }
}

fn row(key: &ApiKey) -> AnyView {
    let mut role = grant_name(key.role, key.tenant.as_ref());
    for (word, names) in [("from", &key.sources), ("to", &key.consumers)] {
        if !names.is_empty() {
            role += &format!(", {word} {}", words::joined(names));
        }
    }
    let used = key.used_at.map_or("Never".into_any(), |at| view! { <Time at /> }.into_any());
    let id = format!("revoke-{}", key.id);
    view! {
        <tr>
            {clipped("main strong", &key.name)}
            {clipped("below mono muted", &key.hint)}
            {clipped("below", role)}
            {clipped("wide muted", &key.created_by)}
            <td class="end wide muted">{used}</td>
            <td class="actions">
                <Opener dialog=id.clone() label="Revoke" class="button small quiet" />
                <FormDialog
                    id
                    title=format!("Revoke the key {} ({})", key.name, key.hint)
                    to=RevokeKey::PATH
                    hidden=fields([("id", &key.id)])
                    confirm="Revoke"
                >
                    <p>"It stops working on its next request. This cannot be undone."</p>
                </FormDialog>
            </td>
        </tr>
    }
    .into_any()
}
