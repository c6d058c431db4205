//! The operator's own roles and password.

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::admin::{Grant, Scope};

use super::access::grant_name;
use crate::actions::session::ChangePassword;
use crate::frame::Page;
use crate::kit::{Field, Form, Heading, NewPassword, Panel};
use crate::request::{Problem, Visit};

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&[])?;
    Ok(Page::new("Account", move || {
        let principal = visit.admin.principal();
        let chip = |grant: &Grant| {
            let tenant = match &grant.scope {
                Scope::Tenant(tenant) => Some(tenant),
                Scope::AllTenants => None,
            };
            view! { <span class="chip">{grant_name(grant.role, tenant)}</span> }
        };
        let roles = match principal.grants.as_slice() {
            [] => "You hold no role. An admin can grant you one.".into_any(),
            grants => grants.iter().map(chip).collect_view().into_any(),
        };
        view! {
            <Heading title="Account" note=principal.name.clone() />
            <div class="sections narrow">
                <Panel title="Your roles"><div class="grants remark">{roles}</div></Panel>
                <Panel title="Change your password">
                    <Form to=ChangePassword::PATH class="stack padded">
                        <Field label="Current password">
                            <input name="current_password" type="password" autocomplete="current-password" required />
                        </Field>
                        <NewPassword label="New password" />
                        <Field label="Repeat it">
                            <input name="password_again" type="password" autocomplete="new-password" required />
                        </Field>
                        <div><button class="button primary">"Change password"</button></div>
                    </Form>
                </Panel>
            </div>
        }
    }))
}
