//! The examples in `docs/`, so that tests run what users read.

#[path = "../../../../connectors/tests/connectors/manual.rs"]
mod blocks;

/// The fenced blocks of a page that are in one language.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{}/../docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
    blocks::examples(&text, language).into_iter().map(Into::into).collect()
}

#[track_caller]
pub fn example(page: &str, language: &str, containing: &str) -> String {
    let found = examples(page, language).into_iter().find(|block| block.contains(containing));
    found.unwrap_or_else(|| panic!("docs/{page}.md has no {language} example with {containing}"))
}

/// Puts the test's own addresses and files in place of an example's. It fails if one is not there,
/// since the example would then reach whatever else listens on the machine.
#[track_caller]
pub fn swap(example: &str, pairs: &[(&str, &str)]) -> String {
    pairs.iter().fold(example.into(), |text, (theirs, ours)| {
        assert!(text.contains(theirs), "{theirs} is not in {text}");
        text.replace(theirs, ours)
    })
}
