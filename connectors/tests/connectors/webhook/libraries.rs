//! Calls the senders' own libraries.

use std::process::Stdio;

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::request::Request;
use crate::tools::installed;

pub async fn call(task: &str, job: Value) -> Result<Value> {
    let mut command;
    if matches!(task, "github" | "shopify" | "paddle" | "square" | "linear" | "twilio" | "hubspot" | "sendgrid") {
        command = Command::new("node");
        command.current_dir(installed("node")?);
        command.args(["--input-type=module", "-e", include_str!("../../tools/node/senders.mjs")]);
    } else {
        command = Command::new(installed("python")?.join("bin/python"));
        command.args(["-c", include_str!("../../tools/python/senders.py")]);
    }
    let mut child = command.arg(task).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut stdin = child.stdin.take().expect("it is piped");
    stdin.write_all(job.to_string().as_bytes()).await?;
    drop(stdin);

    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "the {task} library failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub async fn request(library: &str, job: Value) -> Result<Request> {
    let mut made = call(library, job).await?;
    Ok(Request {
        query: made["query"].as_str().unwrap_or_default().to_owned(),
        headers: serde_json::from_value(made["headers"].take())?,
        body: serde_json::from_value::<String>(made["body"].take())?.into(),
    })
}
