//! The manual's examples. The other crates' tests use this file too.

/// A page's code blocks in one language, in order.
pub fn examples<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let opening = format!("```{language}\n");
    let blocks: Vec<_> = page.split(&opening).skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty(), "the page has no {language} example");
    blocks
}
