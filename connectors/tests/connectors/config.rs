use anyhow::Result;
use postroom_connectors::{DestinationConfig, IngressLimits, SourceConfig, Sources};

use crate::stage::Stage;

const GITHUB: &str = "kind = 'github'\nconsumers = ['a']\nsecrets = ['s']";

fn unreadable(table: &str) -> String {
    let parsed = toml::from_str::<SourceConfig>(&format!("name = 'test'\n{table}"));
    parsed.unwrap_err().message().to_owned()
}

#[test]
fn a_bad_key_is_named_and_its_value_is_not_quoted() {
    assert!(unreadable(&format!("{GITHUB}\ntennant = 'acme'")).contains("unknown field `tennant`"));
    assert!(unreadable(&format!("{GITHUB}\nmax_bytes = 'plenty'")).starts_with("`max_bytes`: must be a size"));
    assert!(unreadable("kind = 'gitea'").contains("expected one of standard, stripe"));
    assert!(unreadable("consumers = ['a']").contains("`kind` is required"));
    assert_eq!(unreadable("kind = 'github'\nconsumers = ['a']\nsecrets = 'hunter2'"), "`secrets`: expected a sequence");
}

#[test]
fn a_size_has_a_unit_or_is_a_number_of_bytes() {
    for size in ["'8 MiB'", "8388608"] {
        let config = toml::from_str(&format!("name = 'test'\n{GITHUB}\nmax_bytes = {size}"));

        assert!(matches!(config, Ok(SourceConfig::Webhook(source)) if source.max_bytes == Some(8 << 20)), "{size}");
    }
}

#[test]
fn debug_output_holds_no_secret() -> Result<()> {
    let config: DestinationConfig = toml::from_str(
        "name = 'd'\nkind = 'webhook'\nurl = 'http://127.0.0.1/hunter2'\nsecrets = ['hunter2']\nheaders.x-key = 'hunter2'",
    )?;

    assert!(!format!("{config:?}").contains("hunter2"));
    Ok(())
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_broker_that_is_not_compiled_in_names_its_feature() {
    assert!(unreadable("kind = 'kafka'").contains("build with `--features kafka`"));
}

#[tokio::test]
async fn a_source_that_could_not_work_is_refused_at_start() -> Result<()> {
    let stage = Stage::new().await?;
    let github = |rest: &str| format!("{GITHUB}\n{rest}");
    let fixed = |from: &str, to: &str| github("tenant = 'acme'").replace(from, to);

    for (table, field) in [
        (github(""), "tenant"),
        (github("tenant = 'acme'\ntenant_from = '/a'"), "tenant"),
        (github("tenant_from = 'account'"), "tenant_from"),
        (github("tenant = 'acme'\ntenant_function = 'f'"), "tenant_function"),
        (github("tenant_from = '/a'\ntenant_function = 'no.such'"), "tenant_function"),
        (github("tenant_from = '/a'\ntenant_function = 'f(); --'"), "tenant_function"),
        (github("tenant = 'acme'\nmax_bytes = 0"), "max_bytes"),
        (fixed("['s']", "[]"), "secrets"),
        (fixed("['s']", "['s', '']"), "secrets[1]"),
        (fixed("github", "standard"), "secrets[0]"),
        (fixed("['a']", "[]"), "consumers"),
        (fixed("['a']", "['a', 'a']"), "consumers"),
    ] {
        let error = stage.serve(&table).await.err().expect(&table).to_string();

        assert!(error.starts_with("source `test`: "), "{error}");
        assert!(error.contains(field), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn two_sources_cannot_share_a_name() -> Result<()> {
    let stage = Stage::new().await?;
    let config: SourceConfig = toml::from_str(&format!("name = 'a'\ntenant = 't'\n{GITHUB}"))?;

    let twice = vec![config.clone(), config];
    let refused = Sources::new(&stage.postroom, twice, IngressLimits::default()).await;

    assert!(refused.is_err_and(|error| error.to_string().contains("used by another source")));
    Ok(())
}

#[tokio::test]
async fn tls_files_are_refused_where_the_url_would_ignore_them() -> Result<()> {
    let targets = [
        "kind = 'webhook'\nurl = 'http://127.0.0.1:0'\nsecrets = ['whsec_eA==']",
        #[cfg(feature = "rabbitmq")]
        "kind = 'rabbitmq'\nurl = 'amqp://127.0.0.1:0'\nrouting_key = 'k'",
    ];
    for target in targets {
        let config: DestinationConfig = toml::from_str(&format!("name = 'd'\n{target}\ntls.ca_file = 'ca.pem'"))?;

        let error = config.relay().await.expect_err(target).to_string();

        assert!(error.contains("`tls` needs a `url` that starts with"), "{error}");
    }
    Ok(())
}
