//! The configurations in the manual's pages on connectors, which name every broker.

#[path = "../../../connectors/tests/connectors/manual.rs"]
mod manual;

use std::process::Command;

use anyhow::Result;

const PAGES: [&str; 3] = [
    include_str!("../../../docs/tenant-sources.md"),
    include_str!("../../../docs/webhooks.md"),
    include_str!("../../../docs/brokers.md"),
];

/// With no database to go on to, that is all that `serve` has to complain of.
#[test]
fn serve_reads_every_configuration_in_the_manual() -> Result<()> {
    for example in PAGES.iter().flat_map(|page| manual::examples(page, "toml")) {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, example)?;
        let variables = example.split("${").skip(1).filter_map(|rest| rest.split('}').next());

        let output = Command::new(env!("CARGO_BIN_EXE_postroom"))
            .args(["serve", "--config"])
            .arg(file.path())
            .env_remove("DATABASE_URL")
            .envs(variables.map(|name| (name, "secret")))
            .output()?;

        let complaint = String::from_utf8(output.stderr)?;
        assert!(complaint.contains("set DATABASE_URL"), "{example}\ngave {complaint}");
    }
    Ok(())
}
