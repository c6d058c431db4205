//! Extractors that check the key. Each comes first among its handler's arguments, so that nothing
//! else is read from a caller who has none.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use postroom::access::KeyHolder;
use postroom::admin::{Admin, Role, Summary, TenantAdmin};
use postroom::{Error, Id, Kind, Postroom, Tenant};
use postroom_connectors::http::Network;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::parameters::from_path;
use super::{Api, Problem};

/// The key as presented, not yet checked.
#[derive(Clone)]
pub struct Bearer {
    secret: SecretString,
    pub from: Option<Network>,
}

impl Bearer {
    pub async fn holder(&self, postroom: &Postroom) -> Result<KeyHolder, Problem> {
        match postroom.access().key(self.secret.expose_secret()).await {
            Err(Error::Forbidden(expired)) => Err(unauthorized(&expired)),
            holder => holder?.ok_or_else(|| unauthorized("the key is unknown or revoked")),
        }
    }

    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(self.secret.expose_secret()).into()
    }
}

impl FromRequestParts<Api> for Bearer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, Problem> {
        parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, key)| Self { secret: key.trim().into(), from: parts.extensions.get().copied() })
            .ok_or_else(|| unauthorized("send an API key as Authorization: Bearer KEY"))
    }
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
}

/// A viewer, operator or admin.
pub struct Caller(pub Admin);

impl FromRequestParts<Api> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let principal = api.callers.check(&Bearer::from_request_parts(parts, api).await?).await?.principal();
        if principal.grants.iter().all(|grant| grant.role == Role::Sender) {
            return Err(Error::Forbidden("a sender key can only post receipts".into()).into());
        }
        api.admission.admit(&principal, parts).await?;
        Ok(Self(api.operations.admin(principal)))
    }
}

/// A caller with a grant on the tenant in the path.
pub struct InTenant {
    pub admin: Admin,
    pub tenant: TenantAdmin,
}

impl FromRequestParts<Api> for InTenant {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let Caller(admin) = Caller::from_request_parts(parts, api).await?;
        let tenant = admin.for_tenant(&from_path(parts, "tenant").await?)?;
        Ok(Self { admin, tenant })
    }
}

/// The message in the path. An event's id is not found among receipts, nor the reverse.
pub struct Subject {
    pub tenant: TenantAdmin,
    pub id: Id,
    /// Without its error, so that finding the message is not audited as a reading.
    pub summary: Summary,
}

impl FromRequestParts<Api> for Subject {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let InTenant { tenant, .. } = InTenant::from_request_parts(parts, api).await?;
        let id = from_path(parts, "id").await?;
        let summary = tenant.without_errors().get(id).await?;
        if parts.extensions.get::<Kind>() != Some(&summary.queue.kind()) {
            return Err(Error::NotFound.into());
        }
        Ok(Self { tenant, id, summary })
    }
}

/// A sender key for the tenant in the path. It is checked on the ingress pool, so that a busy
/// console cannot hold up a post.
pub struct Sender {
    pub key: Arc<KeyHolder>,
    pub tenant: Tenant,
}

impl FromRequestParts<Api> for Sender {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let key = api.senders.check(&Bearer::from_request_parts(parts, api).await?).await?;
        let tenant = from_path(parts, "tenant").await?;
        key.may_post_to(&tenant)?;
        Ok(Self { key, tenant })
    }
}
