use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::access::{HeldGrant, Operator};

use super::{GrantFields, grant_name};
use crate::actions::access::{AddOperator, GrantRole, RemoveOperator, RevokeRole, SetPassword};
use crate::kit::{Field, FormDialog, Icon, NewPassword, Opener, Panel, Shape, Table, Time, clipped, fields, typed};

#[component]
pub fn Operators(operators: Vec<Operator>) -> impl IntoView {
    let columns = vec![("Operator", "name"), ("Roles", ""), ("Last sign-in", "w-8 end wide"), ("Actions", "w-14")];
    let rows = operators.iter().enumerate().map(|(index, operator)| row(index, operator)).collect_view();
    let aside = view! {
        <Opener dialog="grant" label="Grant a role" class="button small" />
        <Opener dialog="add-operator" label="Add an operator" class="button small primary" />
    };
    view! {
        <Panel title="Operators" aside=aside.into_any()>
            <Table label="Operators" class="stacks" columns>{rows}</Table>
        </Panel>
        <FormDialog id="add-operator" title="Add an operator" to=AddOperator::PATH confirm="Add">
            <Email />
            <NewPassword label="First password" />
            <GrantFields />
        </FormDialog>
        <FormDialog id="grant" title="Grant a role" to=GrantRole::PATH confirm="Grant">
            <p>"For someone who already has an account. It replaces the role that they hold there."</p>
            <Email />
            <GrantFields />
        </FormDialog>
    }
}

#[component]
fn Email() -> impl IntoView {
    view! {
        <Field label="Email">
            <input name="email" value=typed("email") inputmode="email" autocomplete="off" required autofocus />
        </Field>
    }
}

fn row(index: usize, operator: &Operator) -> AnyView {
    let grants = operator.grants.iter().enumerate();
    let grants = grants.map(|(number, grant)| held(format!("revoke-{index}-{number}"), &operator.email, grant));
    view! {
        <tr>
            {clipped("main strong", &operator.email)}
            <td class="below"><div class="grants">{grants.collect_view()}</div></td>
            <td class="end wide muted">{operator.signed_in_at.map(|at| view! { <Time at /> })}</td>
            <td class="actions below">
                <div class="controls">{operator.manageable.then(|| manage(index, &operator.email))}</div>
            </td>
        </tr>
    }
    .into_any()
}

fn held(id: String, email: &str, grant: &HeldGrant) -> AnyView {
    let name = grant_name(grant.role, grant.tenant.as_ref());
    let (scope, tenant) = grant.tenant.as_ref().map_or(("all", ""), |tenant| ("one", tenant.as_str()));
    let hidden = fields([("email", &email), ("scope", &scope), ("tenant", &tenant)]);
    let effect = format!("{email} will no longer be {name}.");
    view! {
        <span class="chip">
            <span class="lead">{name.clone()}</span>
            <button
                type="button"
                command="show-modal"
                commandfor=id.clone()
                aria-label=format!("Revoke {name} from {email}")
            >
                <Icon shape=Shape::CROSS />
            </button>
        </span>
        <FormDialog id title="Revoke a role" to=RevokeRole::PATH hidden confirm="Revoke"><p>{effect}</p></FormDialog>
    }
    .into_any()
}

fn manage(index: usize, email: &str) -> AnyView {
    let hidden = fields([("email", &email)]);
    let (password, remove) = (format!("password-{index}"), format!("remove-{index}"));
    view! {
        <Opener dialog=password.clone() label="Set password" class="button small" />
        <Opener dialog=remove.clone() label="Remove" class="button small quiet apart" />
        <FormDialog
            id=password
            title=format!("Set a password for {email}")
            to=SetPassword::PATH
            hidden=hidden.clone()
            confirm="Set password"
        >
            <p>"Their sessions end."</p>
            <NewPassword label="New password" />
        </FormDialog>
        <FormDialog id=remove title=format!("Remove {email}") to=RemoveOperator::PATH hidden confirm="Remove">
            <p>"Their sessions end and their roles go. The audit trail keeps what they did."</p>
        </FormDialog>
    }
    .into_any()
}
