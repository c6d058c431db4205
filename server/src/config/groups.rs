//! `[[oidc.grant]]`: which role on which tenant a group of the identity provider gives.

#![cfg_attr(not(feature = "console"), allow(dead_code))]

use std::collections::BTreeMap;

use postroom::Tenant;
use postroom::admin::{Grant, Role, Scope};
use serde::Deserialize;

const TENANT: &str = "{tenant}";
const ROLE: &str = "{role}";
const ROLES: [Role; 3] = [Role::Viewer, Role::Operator, Role::Admin];

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct GroupRule {
    /// One for each role that the rule can give.
    patterns: Vec<(Role, Pattern)>,
}

#[derive(Clone, Debug)]
enum Pattern {
    /// `None` is all tenants.
    Exact {
        group: String,
        tenant: Option<Tenant>,
    },
    AroundTenant {
        before: String,
        after: String,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    group: String,
    role: Option<Role>,
    tenant: Option<Tenant>,
    #[serde(default)]
    all_tenants: bool,
}

impl TryFrom<Written> for GroupRule {
    type Error = &'static str;

    fn try_from(Written { group, role, tenant, all_tenants }: Written) -> Result<Self, Self::Error> {
        if group.is_empty() || group.replacen(TENANT, "", 1).replacen(ROLE, "", 1).contains(['{', '}']) {
            return Err("`group` must be a group's name, in which {tenant} and {role} may each stand once");
        }
        // Leaving the tenant out never means all of them.
        if [group.contains(TENANT), tenant.is_some(), all_tenants].into_iter().filter(|given| *given).count() != 1 {
            return Err("needs exactly one of `tenant`, `all_tenants = true`, and {tenant} in `group`");
        }
        let roles = match (role, group.contains(ROLE)) {
            (None, true) => ROLES.to_vec(),
            (Some(role), false) if ROLES.contains(&role) => vec![role],
            _ => return Err("needs either a `role` of viewer, operator or admin, or {role} in `group`"),
        };
        let pattern = |role: Role| {
            let group = group.replace(ROLE, role.as_str());
            match group.split_once(TENANT) {
                Some((before, after)) => Pattern::AroundTenant { before: before.into(), after: after.into() },
                None => Pattern::Exact { group, tenant: tenant.clone() },
            }
        };
        Ok(Self { patterns: roles.into_iter().map(|role| (role, pattern(role))).collect() })
    }
}

impl Pattern {
    /// Where a group's role holds, if it matches. The inner `None` is all tenants.
    fn scope(&self, name: &str) -> Option<Option<Tenant>> {
        match self {
            Self::Exact { group, tenant } => (group == name).then(|| tenant.clone()),
            Self::AroundTenant { before, after } => {
                name.strip_prefix(before.as_str())?.strip_suffix(after.as_str())?.parse().ok().map(Some)
            }
        }
    }
}

/// What these groups give: in each scope, the highest role of any rule that matches.
pub fn grants(rules: &[GroupRule], groups: &[&str]) -> Vec<Grant> {
    let mut highest = BTreeMap::new();
    for (role, pattern) in rules.iter().flat_map(|rule| &rule.patterns) {
        for tenant in groups.iter().filter_map(|group| pattern.scope(group)) {
            highest.entry(tenant).and_modify(|held: &mut Role| *held = (*held).max(*role)).or_insert(*role);
        }
    }
    let grant =
        |(tenant, role): (Option<Tenant>, Role)| Grant { scope: tenant.map_or(Scope::AllTenants, Scope::Tenant), role };
    highest.into_iter().map(grant).collect()
}
