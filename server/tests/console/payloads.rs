use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use postroom::Payload;
use postroom::admin::Role;

use crate::browser::{about, page_of, payload_of};
use crate::site::Site;

#[tokio::test]
async fn digits_survive_the_page_the_download_and_a_replay() -> Result<()> {
    const JSON: &str = r#"{"id":9007199254740993,"price":1.10}"#;
    let site = Site::start().await?;
    let message = site.completed("acme", "pay-1", Payload::raw_json(JSON)).await?;
    let browser = site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;
    let replay = browser.act("replay", &about(&message, &[("request_id", "1"), ("reason", "Lost")])).await?;

    for page in [page_of(&message), replay.destination()] {
        let html = browser.page(&page).await?;
        assert!(html.contains(">9007199254740993<") && html.contains(">1.10<"));
        assert_eq!(browser.page(&page.replace('?', "/payload?")).await?, JSON);
    }
    Ok(())
}

#[tokio::test]
async fn fifty_of_the_largest_payloads_list_open_and_requeue() -> Result<()> {
    let body = format!("[{}\"end\"]", "\"filling\",".repeat(((4 << 20) - 7) / 10));
    let site = Site::start().await?;
    let mut messages = Vec::new();
    for number in 0..50 {
        messages.push(site.accept("acme", &format!("large-{number}"), Payload::raw_json(body.clone())).await?);
    }
    site.fail_all().await?;
    let browser = site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;

    let list = browser.page("/inbox?tenant=acme&state=dead").await?;
    assert!(list.contains(">large-0<") && list.contains(">large-49<") && !list.contains("filling"));
    for message in &messages {
        let html = browser.page(&page_of(message)).await?;
        assert!(html.contains("These are the first 64.0 KiB of 4.0 MiB") && html.len() < 1 << 20);
        assert_eq!(browser.act("requeue", &about(&site.now(message).await?, &[])).await?.status, 200);
    }
    assert!(browser.get(&payload_of(&messages[0])).await?.bytes == body.as_bytes());
    Ok(())
}

#[tokio::test]
#[ignore = "needs POSTROOM_TEST_DATA"]
async fn every_real_input_opens_and_downloads_byte_for_byte() -> Result<()> {
    let data = PathBuf::from(env::var("POSTROOM_TEST_DATA")?);
    let site = Site::start().await?;
    let browser = site.signed_in("staff@acme.test", Role::Operator, Some("acme")).await?;

    for folder in ["github", "json-valid", "json-transform"] {
        let files = files_under(&data.join(folder))?;
        assert!(!files.is_empty(), "{folder} is empty");
        for file in files {
            let (name, bytes) = (file.strip_prefix(&data)?.display().to_string(), fs::read(&file)?);
            let message = site.accept("acme", &name, Payload::bytes(bytes.clone(), "application/json")).await?;
            assert!(browser.page(&page_of(&message)).await?.contains(r#"<code id="payload">"#), "{name}");
            assert_eq!(browser.get(&payload_of(&message)).await?.bytes, bytes, "{name}");
        }
    }
    Ok(())
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_under(&path)? } else { vec![path] });
    }
    Ok(files)
}
