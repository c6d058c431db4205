//! Compiles the console's islands to wasm, and packs them with the style sheets into `OUT_DIR`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "console")]
    if let Err(problem) = console::build() {
        println!("cargo::error={problem}");
    }
}

#[cfg(feature = "console")]
mod console {
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::io::Write;
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{env, fs};

    use flate2::{Compression, write::GzEncoder};
    use wasm_bindgen_cli_support::Bindgen;

    type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

    const TARGET: &str = "wasm32-unknown-unknown";

    /// All that the wasm is made from. The pages are not in it, so editing one does not rebuild it.
    const INPUTS: [&str; 4] = ["../Cargo.lock", "../app/Cargo.toml", "../app/src/lib.rs", "../app/src/islands"];

    pub fn build() -> Result<()> {
        for input in INPUTS.iter().chain(&["../style"]) {
            println!("cargo::rerun-if-changed={input}");
        }
        let out = PathBuf::from(env::var("OUT_DIR")?);
        require_target()?;
        let bound = bind(&compile(&out)?)?;

        let mut version = DefaultHasher::new();
        for (name, packed) in [
            ("console.wasm.gz", fs::read(bound.join("console.wasm.gz"))?),
            ("console.js.gz", gzip(&fs::read(bound.join("console.js"))?)?),
            ("console.css.gz", gzip(&style_sheet()?)?),
            ("icon.svg.gz", gzip(&fs::read("../style/icon.svg")?)?),
        ] {
            packed.hash(&mut version);
            fs::write(out.join(name), packed)?;
        }
        println!("cargo::rustc-env=ASSET_VERSION={:x}", version.finish());
        Ok(())
    }

    fn require_target() -> Result<()> {
        let asked = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
        if Path::new(String::from_utf8(asked.stdout)?.trim()).is_dir() {
            return Ok(());
        }
        Err(format!(
            "the console needs Rust's {TARGET} target: run `rustup target add {TARGET}`, \
             or leave the console out with `--no-default-features`"
        )
        .into())
    }

    fn compile(out: &Path) -> Result<PathBuf> {
        // The outer cargo holds the lock on its own folder. This one sits beside it, where
        // `build`, `test` and `clippy`, whose OUT_DIRs differ, all share it.
        let folder = out.ancestors().nth(4).unwrap_or(out).join("wasm");
        let profile = match env::var("PROFILE")?.as_str() {
            "release" => "wasm-release",
            _ => "wasm-dev",
        };
        // The flag changes the markers in the HTML, so both sides must agree on it. No other
        // flag of the host's (target-cpu, coverage) means anything to wasm.
        let flags = match env::var_os("CARGO_CFG_ERASE_COMPONENTS") {
            Some(_) => "--cfg\x1ferase_components",
            None => "",
        };
        let status = Command::new(env::var("CARGO")?)
            .args(["rustc", "--package", "postroom-app", "--lib"])
            .args(["--features", "hydrate", "--crate-type", "cdylib"])
            .args(["--target", TARGET, "--profile", profile, "--target-dir"])
            .arg(&folder)
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env_remove("CLIPPY_ARGS")
            .env_remove("CARGO_BUILD_BUILD_DIR")
            .status()?;
        if !status.success() {
            return Err("the console's islands did not compile to wasm; see the errors above".into());
        }
        Ok(folder.join(TARGET).join(profile).join("postroom_app.wasm"))
    }

    /// Runs wasm-bindgen, which is slow in a build script, unless its output is up to date.
    fn bind(wasm: &Path) -> Result<PathBuf> {
        let bound = wasm.with_file_name("bound");
        let packed = bound.join("console.wasm.gz");
        let changed = |file: &Path| fs::metadata(file).and_then(|file| file.modified()).ok();
        if changed(&packed) > changed(wasm) {
            return Ok(bound);
        }
        Bindgen::new()
            .input_path(wasm)
            .out_name("console")
            .web(true)?
            .typescript(false)
            .demangle(false)
            .remove_name_section(true)
            .remove_producers_section(true)
            .generate(&bound)?;
        // Renamed into place, so that an interrupted build leaves nothing that looks current.
        let partial = bound.join("partial");
        fs::write(&partial, gzip(&fs::read(bound.join("console_bg.wasm"))?)?)?;
        fs::rename(partial, packed)?;
        Ok(bound)
    }

    /// Every sheet in `style/`. Cascade layers, not their order here, decide which rule wins.
    fn style_sheet() -> Result<Vec<u8>> {
        let mut sheets = Vec::new();
        for entry in fs::read_dir("../style")? {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == "css") {
                sheets.push(path);
            }
        }
        sheets.sort();
        let mut joined = b"@layer base, kit, pages, phone;\n".to_vec();
        for sheet in sheets {
            joined.extend(fs::read(sheet)?);
        }
        Ok(joined)
    }

    fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(bytes)?;
        Ok(encoder.finish()?)
    }
}
