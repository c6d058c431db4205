//! Calls every route of the OpenAPI document, so that a new route is covered by being added.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{CONFIG, CUSTOMERS, Client, Replica, Reply, Site, eventually, receipt};

/// Whatever belongs to acme has this in it.
const MARK: &str = "acme";
const SOURCE: &str = "00000000-0000-7000-8000-000000000001";
const NO_ID: &str = "00000000-0000-7000-8000-000000000000";

/// One thing of every sort, for the routes to be aimed at.
#[derive(Clone)]
struct Targets {
    tenant: String,
    receipt: String,
    event: String,
    run: String,
    key: String,
    source: &'static str,
    unrouted: String,
    incident: String,
    endpoint: String,
    email: String,
    version: Value,
}

impl Targets {
    async fn of_acme(replica: &Replica) -> Self {
        let api = &replica.admin;
        let id = |value: &Value| value["id"].as_str().unwrap().to_owned();
        replica.completed("acme", receipt("acme-emitter", "emitting")).await;
        let mut poison = receipt("acme-poison", "buggy");
        poison["payload"] = json!("confidential");
        let dead = api.until_state(&replica.post("acme", &poison).await, "DEAD").await;
        poison["payload"] = json!("confidential too");
        replica.sender.post("tenants/acme/receipts", poison).await.problem(409);
        replica.stranger.github("apps", "ping", "acme-stray", br#"{"zen":"confidential"}"#).await;
        api.post("tenants/acme/pause", json!({ "destination": "default", "reason": "acme moves" })).await.is(204);
        let account = json!({ "email": "ops@acme.example", "password": "a long enough password", "role": "admin", "tenant": "acme" });
        api.post("operators", account).await.is(204);
        Self {
            tenant: "acme".into(),
            receipt: id(&dead),
            event: id(&api.items("tenants/acme/events").await[0]),
            run: id(&api
                .post("runs", json!({ "action": "requeue", "kind": "receipt", "tenant": "acme" }))
                .await
                .is(201)),
            key: id(&api.post("keys", json!({ "name": "acme-key", "role": "viewer", "tenant": "acme" })).await.is(201)),
            source: SOURCE,
            unrouted: id(&api.items("unrouted").await[0]),
            incident: id(&eventually("the dead message is an incident", async || {
                api.items("incidents").await.into_iter().find(|incident| incident["type"] == "failing")
            })
            .await),
            endpoint: id(&api
                .post("tenants/acme/endpoints", json!({ "url": "http://127.0.0.1:1/confidential" }))
                .await
                .is(201)),
            email: "ops@acme.example".into(),
            version: dead["version"].clone(),
        }
    }

    fn nonexistent(&self, tenant: &str) -> Self {
        let [receipt, event, run, key, unrouted, incident] = [NO_ID; 6].map(String::from);
        let email = "nobody@example.com".into();
        Self {
            tenant: tenant.into(),
            receipt,
            event,
            run,
            key,
            source: NO_ID,
            unrouted,
            incident,
            endpoint: NO_ID.into(),
            email,
            version: self.version.clone(),
        }
    }

    fn value_for(&self, name: &str) -> Option<Value> {
        Some(match name {
            "tenant" | "confirm" => json!(self.tenant),
            "version" => self.version.clone(),
            "action" => json!("requeue"),
            "kind" => json!("receipt"),
            "consumer" => json!("activity"),
            "template" => json!("shop"),
            "what" => json!("consumer"),
            "role" => json!("admin"),
            "email" => json!("new@example.com"),
            "password" => json!("another long password"),
            "expires_at" => Value::Null,
            "cap" | "payload" => json!(1),
            "q" => json!(self.receipt),
            "since" => json!("2020-01-01T00:00:00Z"),
            "cause" => json!("the+card+%23+was+declined"),
            "url" => json!("http://127.0.0.1:1/"),
            "format" => json!("csv"),
            "name" | "reason" | "request_id" | "source" | "message_id" | "event_type" | "text" => json!("x"),
            _ => return None,
        })
    }
}

struct Route {
    method: Method,
    path: String,
    required_query: Vec<String>,
    members: Vec<String>,
}

impl Route {
    async fn all(replica: &Replica) -> Vec<Self> {
        let document = replica.stranger.get("openapi.json").await.is(200);
        let mut routes = Vec::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            for (method, operation) in item.as_object().unwrap() {
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                let required =
                    parameters.filter(|parameter| parameter["in"] == "query" && parameter["required"] == true);
                let reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
                let schema = reference.and_then(|reference| document.pointer(&reference[1..]));
                routes.push(Self {
                    method: method.to_uppercase().parse().unwrap(),
                    path: path.clone(),
                    required_query: required.map(|parameter| parameter["name"].as_str().unwrap().into()).collect(),
                    members: schema
                        .map_or(vec![], |schema| schema["properties"].as_object().unwrap().keys().cloned().collect()),
                });
            }
        }
        assert!(routes.len() > 50, "the document lists only {} routes", routes.len());
        routes
    }

    /// Makes a well-formed request, so that only the caller's rights can stop it.
    async fn call(&self, client: &Client, targets: &Targets) -> Reply {
        let path = self
            .path
            .replace("{tenant}", &targets.tenant)
            .replace("receipts/{id}", &format!("receipts/{}", targets.receipt))
            .replace("events/{id}", &format!("events/{}", targets.event))
            .replace("keys/{id}", &format!("keys/{}", targets.key))
            .replace("sources/{id}", &format!("sources/{}", targets.source))
            .replace("unrouted/{id}", &format!("unrouted/{}", targets.unrouted))
            .replace("incidents/{id}", &format!("incidents/{}", targets.incident))
            .replace("endpoints/{id}", &format!("endpoints/{}", targets.endpoint))
            .replace("{run}", &targets.run)
            .replace("{email}", &targets.email)
            .replace("{number}", "1");
        let pair = |name: &String| format!("{name}={}", targets.value_for(name).unwrap().to_string().trim_matches('"'));
        let query = self.required_query.iter().map(pair).collect::<Vec<_>>().join("&");
        let members = self.members.iter().filter(|name| !(path.contains("/events/") && *name == "consumer"));
        let mut body: Value = members.filter_map(|name| Some((name.clone(), targets.value_for(name)?))).collect();
        if path.ends_with("/snooze") {
            body["until"] = json!(chrono::Utc::now() + chrono::TimeDelta::hours(1));
        }
        if path.ends_with("/rename") {
            body["to"] = json!("y");
        }
        let reply = client.send(self.method.clone(), &format!("{path}?{query}"), body).await;
        assert!(reply.status != 400 && reply.status < 500, "{self}: {}", reply.text());
        reply
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

/// Every change commits with an audit row or a message, and an export changes nothing else.
const CHANGES: &str = "select (select count(*) from postroom.audit where action not like 'export%') + (select count(*) from postroom.envelope)";

#[tokio::test]
async fn no_route_gives_more_than_the_callers_grant() {
    let site = Site::with_secret_key().await;
    let replica = site.serve(&format!("{CONFIG}{CUSTOMERS}")).await;
    let acme = Targets::of_acme(&replica).await;
    let source = "insert into postroom.tenant_source (tenant, id, template, name, source)
                  values ('acme', $1::uuid, 'shop', 'acme-eu', 'shop/acme-eu')";
    sqlx::query(source).bind(SOURCE).execute(&mut site.superuser().await).await.unwrap();
    let routes = Route::all(&replica).await;
    let forged = Client::new(replica.process.url(), Some("postroom_0000000000000000000000000000000000000000"));
    let viewer = site.client(&replica, "viewer", "acme").await;
    let outsider = site.client(&replica, "admin", "globex").await;
    let before = site.count(CHANGES).await;

    for route in &routes {
        for stranger in [&replica.stranger, &forged] {
            let reply = route.call(stranger, &acme).await;
            assert_eq!((reply.status, reply.headers["www-authenticate"].to_str().unwrap()), (401, "Bearer"), "{route}");
        }

        let posts_a_receipt =
            route.method == Method::POST && (route.path.ends_with("/receipts") || route.path.ends_with("/raw"));
        if !posts_a_receipt {
            assert_eq!(route.call(&replica.sender, &acme).await.status, 403, "{route}");
        }

        let reply = route.call(&viewer, &acme).await;
        assert!(route.method == Method::GET || matches!(reply.status, 403 | 404), "{route}: {}", reply.text());
        let shown = reply.text();
        assert!(!shown.contains("confidential") && !shown.contains("card 4242"), "{route}: {shown}");

        let (theirs, nobodys) =
            (route.call(&outsider, &acme).await, route.call(&outsider, &acme.nonexistent("nobody")).await);
        assert!(route.method == Method::GET || matches!(theirs.status, 403 | 404), "{route}: {}", theirs.text());
        assert!(!theirs.text().contains(MARK), "{route}: {}", theirs.text());
        assert_eq!(theirs.status, nobodys.status, "{route}");
        assert!(theirs.status == 200 || theirs.body == nobodys.body, "{route}: {}", theirs.text());

        // The same ids, now under the outsider's own tenant.
        if route.path.contains("{tenant}") && route.path.contains("{id}") {
            let smuggled = route.call(&outsider, &Targets { tenant: "globex".into(), ..acme.clone() }).await;
            assert_eq!(
                smuggled.problem(404),
                route.call(&outsider, &acme.nonexistent("globex")).await.problem(404),
                "{route}"
            );
        }
    }
    assert_eq!(site.count(CHANGES).await, before);

    // The refusals above were about rights: with enough of them, the same reads succeed.
    for route in
        routes.iter().filter(|route| route.method == Method::GET && !route.path.contains("events/{id}/conflicts"))
    {
        assert_eq!(route.call(&replica.admin, &acme).await.status, 200, "{route}");
    }
}

#[tokio::test]
async fn policies_bind_even_when_the_server_logs_in_as_a_superuser() {
    let site = Site::with_secret_key().await;
    let replica = site.serve_with("", &[("DATABASE_URL", site.database.superuser_url())]).await;
    let theirs = replica.post("acme", receipt("m", "t")).await;
    let outsider = site.client(&replica, "admin", "globex").await;

    outsider.get(&theirs.replace("acme", "globex")).await.problem(404);
    assert!(outsider.items("receipts").await.is_empty());
}
