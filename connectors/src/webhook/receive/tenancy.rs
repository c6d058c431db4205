use postroom::ingress::{Ingress, TenantFunction};
use postroom::{Error as EngineError, Tenant};

use crate::Error;
use crate::webhook::WebhookSource;

/// How a source finds the tenant of a delivery.
pub(super) enum Tenancy {
    Fixed(Tenant),
    Field { pointer: String, function: Option<TenantFunction> },
}

pub(super) enum Routing {
    To(Tenant),
    /// With a sentence for the operator who will assign it.
    Nowhere(String),
}

impl Tenancy {
    pub async fn new(ingress: &Ingress, source: &WebhookSource) -> Result<Self, Error> {
        match (&source.tenant, &source.tenant_from, &source.tenant_function) {
            (Some(tenant), None, None) => Ok(Self::Fixed(tenant.clone())),
            (None, Some(pointer), function) => Ok(Self::Field {
                pointer: pointer.clone(),
                function: match function {
                    Some(name) => Some(ingress.tenant_function(name).await?),
                    None => None,
                },
            }),
            (_, None, Some(_)) => Err(Error::setting("tenant_function", "needs `tenant_from`")),
            _ => Err(Error::setting("tenant", "or `tenant_from` is required, and only one of them")),
        }
    }

    /// The signed field that [`route`](Self::route) needs.
    pub fn pointer(&self) -> Option<&str> {
        match self {
            Self::Fixed(_) => None,
            Self::Field { pointer, .. } => Some(pointer),
        }
    }

    pub async fn route(&self, field: Option<String>) -> postroom::Result<Routing> {
        let (pointer, function) = match self {
            Self::Fixed(tenant) => return Ok(Routing::To(tenant.clone())),
            Self::Field { pointer, function } => (pointer, function),
        };
        let nowhere = |why: &str| Ok(Routing::Nowhere(format!("The field {pointer} {why}.")));
        let Some(mut name) = field else {
            return nowhere("is missing");
        };
        if let Some(function) = function {
            name = match function.call(&name).await {
                Ok(Some(name)) => name,
                Ok(None) => return nowhere(&format!("has no tenant in {function}")),
                // A retry would fail the same way, and some senders never retry.
                Err(EngineError::Refused(why)) => {
                    return nowhere(&format!("could not be mapped: {why}"));
                }
                Err(error) => return Err(error),
            };
        }
        match name.parse() {
            Ok(tenant) if !name.starts_with('_') => Ok(Routing::To(tenant)),
            _ => nowhere("gives a tenant name that is reserved or invalid"),
        }
    }
}
