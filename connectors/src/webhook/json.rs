//! Reads a body one level at a time, so that numbers keep their digits and a large body never
//! becomes a tree in memory.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::Error;

/// Below this depth a fingerprint takes the text as it is, which bounds the stack.
const DEEPEST: usize = 32;

pub(super) type Object<'a> = BTreeMap<String, &'a RawValue>;

pub(super) fn object(json: &[u8]) -> Option<Object<'_>> {
    serde_json::from_slice(json).ok()
}

pub(super) fn array(json: &[u8]) -> Option<Vec<&RawValue>> {
    serde_json::from_slice(json).ok()
}

pub(super) fn bytes(value: &RawValue) -> &[u8] {
    value.get().as_bytes()
}

/// A string that is not empty, or a number's digits.
pub(super) fn text(value: &RawValue) -> Option<String> {
    match bytes(value).first()? {
        b'-' | b'0'..=b'9' => Some(value.get().to_owned()),
        _ => serde_json::from_str(value.get()).ok().filter(|text: &String| !text.is_empty()),
    }
}

pub(super) fn member(object: &Object, name: &str) -> Option<String> {
    text(object.get(name)?)
}

pub(crate) fn check_pointer(setting: &str, pointer: &str) -> Result<(), Error> {
    if !pointer.starts_with('/') {
        return Err(Error::setting(setting, "must be a JSON pointer, such as /installation/id"));
    }
    Ok(())
}

pub(super) fn flag(object: &Object, name: &str) -> Option<bool> {
    serde_json::from_str(object.get(name)?.get()).ok()
}

/// The value at a JSON pointer (RFC 6901).
pub(super) fn value<'a>(json: &'a [u8], pointer: &str) -> Option<&'a RawValue> {
    let mut json = json;
    for token in pointer.split('/').skip(1) {
        json = bytes(match object(json) {
            Some(members) => members.get(&unescape(token))?,
            None => array(json)?.get(token.parse::<usize>().ok()?)?,
        });
    }
    serde_json::from_slice(json).ok()
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// The [`text`] at a JSON pointer.
pub(crate) fn field(json: &[u8], pointer: &str) -> Option<String> {
    text(value(json, pointer)?)
}

/// The same, in an object that has been read already.
pub(super) fn field_in(object: &Object, pointer: &str) -> Option<String> {
    let token = pointer.split('/').nth(1)?;
    field(bytes(object.get(&unescape(token))?), &pointer[1 + token.len()..])
}

/// A hash that ignores the members named in `volatile`, key order, white space and escapes.
pub(super) fn fingerprint(mut members: Object, volatile: &[impl AsRef<str>]) -> Vec<u8> {
    members.retain(|name, _| !volatile.iter().any(|volatile| volatile.as_ref() == name));
    let mut hash = Sha256::new();
    hash_object(&mut hash, &members, 0);
    hash.finalize().to_vec()
}

fn hash_object(hash: &mut Sha256, members: &Object, depth: usize) {
    hash_heading(hash, b'{', members.len());
    for (name, value) in members {
        hash_text(hash, b'"', name);
        hash_value(hash, value, depth + 1);
    }
}

fn hash_value(hash: &mut Sha256, value: &RawValue, depth: usize) {
    let json = bytes(value);
    match json.first().filter(|_| depth < DEEPEST) {
        Some(b'{') if let Some(members) = object(json) => hash_object(hash, &members, depth),
        Some(b'[') if let Some(items) = array(json) => {
            hash_heading(hash, b'[', items.len());
            for item in items {
                hash_value(hash, item, depth + 1);
            }
        }
        Some(b'"') if let Some(string) = text(value) => hash_text(hash, b'"', &string),
        _ => hash_text(hash, b'=', value.get()),
    }
}

fn hash_text(hash: &mut Sha256, tag: u8, text: &str) {
    hash_heading(hash, tag, text.len());
    hash.update(text);
}

fn hash_heading(hash: &mut Sha256, tag: u8, length: usize) {
    hash.update([tag]);
    hash.update((length as u64).to_be_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn print(json: &str) -> Vec<u8> {
        fingerprint(object(json.as_bytes()).unwrap(), &["tries"])
    }

    #[test]
    fn a_pointer_finds_strings_and_exact_numbers_only() {
        let json = br#"{"a/b": [0, {"id": 90071992547409931234}], "s": "\u0078", "o": {}, "e": ""}"#;

        assert_eq!(field(json, "/a~1b/1/id").unwrap(), "90071992547409931234");
        assert_eq!(field(json, "/s").unwrap(), "x");
        for pointer in ["/o", "/e", "/missing", "/s/0", "/a~1b/2"] {
            assert_eq!(field(json, pointer), None, "{pointer}");
        }
    }

    #[test]
    fn a_fingerprint_follows_content_and_not_form() {
        let first = print(r#"{"a": {"x": "é", "y": [1, 2]}, "tries": 1}"#);

        assert_eq!(first, print(r#"{"tries":2,"a":{"y":[1,2],"x":"\u00e9"}}"#));
        assert_ne!(first, print(r#"{"a": {"x": "é", "y": [2, 1]}}"#));
        assert_ne!(first, print(r#"{"a": {"x": "é", "y": [1, "2"]}}"#));
        assert_ne!(print(r#"{"a":{"tries":1}}"#), print(r#"{"a":{"tries":2}}"#));
        assert_ne!(print(r#"{"n": 9007199254740992}"#), print(r#"{"n": 9007199254740993}"#));
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let nested = |leaf| format!(r#"{{"a":{}{leaf}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));

        assert_ne!(print(&nested(1)), print(&nested(2)));
    }
}
