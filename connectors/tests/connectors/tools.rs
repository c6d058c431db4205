//! What `tests/tools/install` provides.

use std::path::PathBuf;

use anyhow::{Result, ensure};

pub fn installed(tool: &str) -> Result<PathBuf> {
    let home = || std::env::home_dir().unwrap_or_default().join(".cache");
    let cache = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty());
    let folder = cache.map_or_else(home, PathBuf::from).join("postroom").join(tool);
    ensure!(folder.with_extension("installed").exists(), "{tool} is missing; run connectors/tests/tools/install");
    Ok(folder)
}
