use std::path::{Path, PathBuf};

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The JSON files in one folder of `POSTROOM_TEST_DATA`.
pub fn inputs(folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let data = PathBuf::from(std::env::var_os("POSTROOM_TEST_DATA").expect("POSTROOM_TEST_DATA is set"));
    let paths =
        files(&data.join(folder)).into_iter().filter(|path| path.extension().is_some_and(|ending| ending == "json"));
    let inputs: Vec<_> = paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect();
    assert!(!inputs.is_empty(), "there is nothing in {folder}");
    inputs
}
