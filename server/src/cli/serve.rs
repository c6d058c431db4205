use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use super::output::Output;
use crate::config::{Config, address};
use crate::database::Database;
use crate::demo::{self, Stage, Welcome};
use crate::serve::{Server, stop_on_signal};

#[derive(Args)]
pub struct Serve {
    /// A TOML file; `postroom sample-config` prints one
    #[arg(long, env = "POSTROOM_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// In place of the file's http.listen, or 127.0.0.1:8080
    #[arg(long, env = "POSTROOM_LISTEN", value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
}

impl Serve {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        config.http.listen = self.listen.unwrap_or(config.http.listen);

        let stop = stop_on_signal()?;
        let starting = async { Server::start(&Database::from_environment().await?, &config).await };
        let Some(server) = stop.run_until_cancelled(starting).await.transpose()? else { return Ok(()) };
        let url = format!("http://{}", server.address());
        let metrics_url = server.metrics_address().map(|address| format!("http://{address}/metrics"));
        let also = metrics_url.as_ref().map(|url| format!(", with metrics at {url}")).unwrap_or_default();
        let greeting = serde_json::json!({ "url": url, "metrics_url": metrics_url });
        output.result(&greeting, format_args!("Listening on {url}{also}"))?;

        stop.cancelled().await;
        server.shutdown().await;
        Ok(())
    }
}

#[derive(Args)]
pub struct Demo {
    /// By default 127.0.0.1:8080, or any free port if that is taken
    #[arg(long, env = "POSTROOM_LISTEN", value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
}

impl Demo {
    pub async fn run(self, output: Output) -> anyhow::Result<()> {
        let tell = |stage, welcome: &Welcome| match stage {
            Stage::Listening if output.json => Ok(()),
            Stage::Listening => output.bytes(welcome.to_string().as_bytes()),
            Stage::Played => output.either(welcome, || output.bytes(demo::SIGNPOSTS.as_bytes())),
        };
        demo::run(self.listen, stop_on_signal()?, tell).await
    }
}
