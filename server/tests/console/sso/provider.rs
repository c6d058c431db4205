//! A provider on loopback that issues whatever token a test asks for, also those that a real one never would.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL};
use chrono::Utc;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

const CLIENT_SECRET: &str = "the-client-secret";

pub struct Provider {
    pub issuer: String,
    state: Arc<Mutex<Behaviour>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Default)]
pub struct Behaviour {
    pub down: bool,
    /// A key is named by the byte that it is made from.
    pub published_key: u8,
    /// `None` leaves tokens unsigned.
    pub signing_key: Option<u8>,
    /// What the UserInfo endpoint says, in place of only the last token's subject.
    pub user_info: Option<Value>,
    issuer: String,
    last_subject: Value,
    /// For each code, the request that it answered and the token's claims.
    codes: HashMap<String, (HashMap<String, String>, Value)>,
}

impl Provider {
    pub async fn start() -> Result<Self> {
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let issuer = format!("http://{}", socket.local_addr()?);
        let state = Behaviour { issuer: issuer.clone(), signing_key: Some(0), ..Behaviour::default() };
        let state = Arc::new(Mutex::new(state));
        let router = Router::new().fallback(answer).with_state(state.clone());
        let serving = AbortOnDropHandle::new(tokio::spawn(axum::serve(socket, router).into_future()));
        Ok(Self { issuer, state, _serving: serving })
    }

    pub fn behaviour(&self) -> MutexGuard<'_, Behaviour> {
        self.state.lock().unwrap()
    }

    /// An `[oidc]` table with `more` keys, and rules of each form.
    pub fn config(&self, more: &str) -> String {
        format!(
            "[oidc]\nissuer = '{}'\nclient_id = 'postroom'\nclient_secret = '{CLIENT_SECRET}'\n{more}\n\
             [[oidc.grant]]\ngroup = 'postroom:{{tenant}}:{{role}}'\n\
             [[oidc.grant]]\ngroup = 'platform'\nrole = 'admin'\nall_tenants = true\n\
             [[oidc.grant]]\ngroup = 'support@example.com'\nrole = 'viewer'\ntenant = 'acme'\n",
            self.issuer
        )
    }

    /// Signs someone in, whose claims replace those of a valid token. Returns where the browser goes back to.
    pub fn authorize(&self, location: &str, claims: &Value) -> Result<String> {
        let request: HashMap<_, _> = url::Url::parse(location)?.query_pairs().into_owned().collect();
        assert_eq!((&*request["response_type"], &*request["code_challenge_method"]), ("code", "S256"));
        let now = Utc::now().timestamp();
        let mut token = json!({
            "iss": self.issuer, "aud": "postroom", "sub": "1", "email": "kim@example.com",
            "iat": now, "exp": now + 600, "nonce": request["nonce"],
        });
        for (name, value) in claims.as_object().unwrap() {
            token[name] = value.clone();
        }
        let code = uuid::Uuid::new_v4().to_string();
        let back =
            format!("{}?code={code}&state={}", url::Url::parse(&request["redirect_uri"])?.path(), request["state"]);
        self.behaviour().codes.insert(code, (request, token));
        Ok(back)
    }
}

async fn answer(
    State(state): State<Arc<Mutex<Behaviour>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Result<Json<Value>, StatusCode> {
    let mut state = state.lock().unwrap();
    let issuer = state.issuer.clone();
    Ok(Json(match uri.path() {
        _ if state.down => return Err(StatusCode::SERVICE_UNAVAILABLE),
        "/.well-known/openid-configuration" => json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"),
            "userinfo_endpoint": format!("{issuer}/userinfo"),
            "jwks_uri": format!("{issuer}/keys"),
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["EdDSA", "none"],
        }),
        "/keys" => {
            let x = BASE64_URL.encode(key(state.published_key).public_key());
            json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "use": "sig", "kid": "current", "x": x }] })
        }
        "/userinfo" => state.user_info.clone().unwrap_or_else(|| json!({ "sub": state.last_subject })),
        "/token" => {
            let form: HashMap<String, String> = serde_urlencoded::from_str(&body).unwrap();
            let (request, claims) = state.codes.remove(&form["code"]).ok_or(StatusCode::BAD_REQUEST)?;
            let client = format!("Basic {}", BASE64_STANDARD.encode(format!("postroom:{CLIENT_SECRET}")));
            let challenge = BASE64_URL.encode(Sha256::digest(&form["code_verifier"]));
            if headers["authorization"] != client || challenge != request["code_challenge"] {
                return Err(StatusCode::BAD_REQUEST);
            }
            state.last_subject = claims["sub"].clone();
            json!({ "token_type": "Bearer", "access_token": "access", "id_token": sign(&claims, state.signing_key) })
        }
        _ => return Err(StatusCode::NOT_FOUND),
    }))
}

fn key(name: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[name; 32]).unwrap()
}

fn sign(claims: &Value, signing_key: Option<u8>) -> String {
    let header = json!({ "alg": if signing_key.is_some() { "EdDSA" } else { "none" }, "kid": "current" });
    let signed = [&header, claims].map(|part| BASE64_URL.encode(part.to_string())).join(".");
    let signature = signing_key.map(|name| BASE64_URL.encode(key(name).sign(signed.as_bytes())));
    format!("{signed}.{}", signature.unwrap_or_default())
}
