//! The authorization code flow, with PKCE and a nonce.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreIdToken, CoreIdTokenVerifier,
    CoreJsonWebKeySet, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet,
    IdToken, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    SubjectIdentifier, TokenResponse, UserInfoClaims,
};
use postroom::access::Person;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use url::Url;

use super::claims::{Claims, Others};
use super::http::Http;
use crate::config::{Oidc, grants};

/// However many strangers ask to sign in, the provider is asked for its addresses at most this often.
const FRESH_FOR: Duration = Duration::from_secs(2);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type Token = IdToken<Others, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;
type Discovered = Result<Arc<CoreProviderMetadata>, String>;

pub struct Provider {
    pub config: Oidc,
    issuer: IssuerUrl,
    http: Http,
    discovered: Mutex<Option<(Instant, Discovered)>>,
}

/// The secrets of one sign-in, which the browser keeps while it is at the provider.
pub struct Flow {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

/// Someone whose token passed every check.
pub struct Vouched {
    pub person: Person,
    /// `None` if the provider sent no such claim.
    pub groups: Option<Vec<String>>,
}

impl Provider {
    /// It asks the provider nothing, so that a replica starts while the provider is down.
    pub fn new(config: &Oidc) -> anyhow::Result<Self> {
        let issuer = IssuerUrl::new(config.issuer.clone())?;
        let http = Http(postroom_connectors::http_client(issuer.url(), &config.tls).context("[oidc]")?);
        Ok(Self { config: config.clone(), issuer, http, discovered: Mutex::default() })
    }

    /// Where to send the browser.
    pub async fn begin(&self, callback: String) -> anyhow::Result<(Url, Flow)> {
        let metadata = self.discover().await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.config.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new);
        let (url, state, nonce) = self
            .client(&metadata, callback)?
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes)
            .set_pkce_challenge(challenge)
            .url();
        Ok((
            url,
            Flow { state: state.secret().clone(), nonce: nonce.secret().clone(), verifier: verifier.secret().clone() },
        ))
    }

    /// Trades the code that the browser brought back for the person behind it.
    pub async fn finish(&self, callback: String, flow: Flow, code: String) -> anyhow::Result<Vouched> {
        let metadata = self.discover().await?;
        let client = self.client(&metadata, callback)?;
        let tokens = client
            .exchange_code(AuthorizationCode::new(code))?
            .set_pkce_verifier(PkceCodeVerifier::new(flow.verifier))
            .request_async(&self.http)
            .await
            .context("cannot redeem the code; check oidc.client_id and oidc.client_secret")?;
        let token = tokens.id_token().context("the provider sent no ID token")?;
        let (subject, in_token) = self.verify(&metadata, token, flow.nonce).await?;

        // A provider may keep the token small, and give the rest of the claims only here.
        let claim = &self.config.groups_claim;
        let mut sources = vec![in_token];
        if sources[0].groups(claim).is_none() && metadata.userinfo_endpoint().is_some() {
            let request = client.user_info(tokens.access_token().clone(), Some(subject.clone()))?;
            let info: UserInfoClaims<Others, CoreGenderClaim> =
                request.request_async(&self.http).await.context("cannot read the UserInfo endpoint")?;
            sources.push(Claims(serde_json::to_value(info)?));
        }
        let groups = sources.iter().find_map(|claims| claims.groups(claim));
        let person = Person {
            issuer: self.config.issuer.clone(),
            subject: subject.to_string(),
            label: sources.iter().find_map(Claims::label).unwrap_or(subject.as_str()).to_owned(),
            grants: grants(&self.config.rules, groups.as_deref().unwrap_or_default()),
        };
        Ok(Vouched { person, groups: groups.map(|groups| groups.into_iter().map(str::to_owned).collect()) })
    }

    /// Checks the signature, the issuer, the audience, the expiry and the nonce. The keys are read for each token,
    /// so a new one works at once and a withdrawn one never does.
    async fn verify(
        &self,
        metadata: &CoreProviderMetadata,
        token: &CoreIdToken,
        nonce: String,
    ) -> anyhow::Result<(SubjectIdentifier, Claims)> {
        let keys = CoreJsonWebKeySet::fetch_async(metadata.jwks_uri(), &self.http).await;
        let keys = keys.context("cannot read the provider's keys")?;
        // A public client's verifier takes no token that is signed with a shared secret.
        let verifier = CoreIdTokenVerifier::new_public_client(self.client_id(), self.issuer.clone(), keys)
            .set_allowed_algs(metadata.id_token_signing_alg_values_supported().iter().cloned());
        let token: Token = token.to_string().parse()?;
        let claims = token.claims(&verifier, &Nonce::new(nonce)).context("the ID token is not valid")?;
        Ok((claims.subject().clone(), Claims(serde_json::to_value(claims)?)))
    }

    pub async fn discover(&self) -> anyhow::Result<Arc<CoreProviderMetadata>> {
        let mut latest = self.discovered.lock().await;
        let discovered = match &*latest {
            Some((at, discovered)) if at.elapsed() < FRESH_FOR => discovered.clone(),
            _ => {
                let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &self.http).await;
                let discovered = metadata.map(Arc::new).map_err(|error| format!("{:#}", anyhow!(error)));
                latest.insert((Instant::now(), discovered)).1.clone()
            }
        };
        discovered.map_err(|why| anyhow!("cannot read the configuration of {}: {why}", self.config.issuer))
    }

    fn client_id(&self) -> ClientId {
        ClientId::new(self.config.client_id.clone())
    }

    fn client(&self, metadata: &CoreProviderMetadata, callback: String) -> anyhow::Result<Client> {
        let secret = self.config.client_secret.as_ref().map(|secret| ClientSecret::new(secret.expose_secret().into()));
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        Ok(CoreClient::from_provider_metadata(metadata.clone(), self.client_id(), secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(callback)?))
    }
}
