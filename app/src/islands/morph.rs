//! Brings the page's live regions into line with a fresh copy from the server. Nodes are changed
//! in place, so that focus, hover and selected text survive.

use leptos::prelude::document;
use wasm_bindgen::JsCast;
use web_sys::{Document, Element, Node};

use super::dom;

/// Attributes that the operator sets, and the server knows nothing of.
const OPERATORS_OWN: [&str; 2] = ["open", "data-cursor"];

pub fn apply(fresh: &Document) {
    for region in dom::all::<Element>("[data-live]") {
        let name = region.get_attribute("data-live").unwrap_or_default();
        let selector = format!("[data-live='{name}']");
        // A dialog's form must go on meaning what it meant when it was opened.
        if let Ok(Some(new)) = fresh.query_selector(&selector)
            && dom::within(&region, "dialog[open]").is_none()
        {
            element(&region, &new);
        }
    }
    if let (Some(main), Ok(Some(new))) = (dom::one("main"), fresh.query_selector("main")) {
        attributes(&main, &new);
    }
}

fn element(old: &Element, new: &Element) {
    let kept = old.has_attribute("data-keep") && old.get_attribute("data-keep") == new.get_attribute("data-keep");
    if kept || old.is_equal_node(Some(new)) {
        return;
    }
    attributes(old, new);
    if old.has_attribute("data-rows") && is_in_use(old) {
        rows_in_place(old, new);
    } else {
        children(old, new);
    }
}

fn is_in_use(rows: &Element) -> bool {
    rows.matches(":hover, :focus-within").unwrap_or(false)
}

/// Updates the rows that are there, and neither adds, removes nor moves any.
fn rows_in_place(old: &Element, new: &Element) {
    let fresh: Vec<(Option<String>, Element)> =
        dom::items::<Element>(&new.child_nodes()).into_iter().map(|row| (row.get_attribute("data-key"), row)).collect();
    for row in dom::items::<Element>(&old.child_nodes()) {
        let key = row.get_attribute("data-key");
        if let Some((_, new)) = fresh.iter().find(|(other, _)| *other == key) {
            element(&row, new);
        }
    }
}

fn children(old: &Element, new: &Element) {
    let present: Vec<Node> = dom::items(&old.child_nodes());
    let wanted: Vec<Node> = dom::items(&new.child_nodes());
    for surplus in present.iter().skip(wanted.len()) {
        _ = old.remove_child(surplus);
    }
    for (index, new) in wanted.iter().enumerate() {
        match present.get(index) {
            Some(node) if is_same_thing(node, new) => match (node.dyn_ref(), new.dyn_ref()) {
                (Some(node), Some(new)) => element(node, new),
                _ if node.node_value() != new.node_value() => {
                    node.set_node_value(new.node_value().as_deref());
                }
                _ => {}
            },
            other => {
                let Ok(copy) = document().import_node_with_deep(new, true) else { continue };
                _ = match other {
                    Some(node) => old.replace_child(&copy, node),
                    None => old.append_child(&copy),
                };
            }
        }
    }
}

/// A row of another key, or a form for another action or subject, is replaced: reused, it would hand the
/// focus and the cursor to something that the operator never chose.
fn is_same_thing(old: &Node, new: &Node) -> bool {
    let identity = |node: &Node| {
        let element = node.dyn_ref::<Element>()?;
        element.get_attribute("data-key").or_else(|| {
            let action = element.get_attribute("action")?;
            let hidden = dom::items::<Element>(&element.query_selector_all(":scope > [type=hidden]").ok()?);
            let values = hidden.iter().filter_map(|field| field.get_attribute("value"));
            Some(values.fold(action, |identity, value| identity + "\n" + &value))
        })
    };
    old.node_name() == new.node_name() && identity(old) == identity(new)
}

fn attributes(old: &Element, new: &Element) {
    let names = |element: &Element| -> Vec<String> {
        let names = element.get_attribute_names();
        names.iter().filter_map(|name| name.as_string()).collect()
    };
    for name in names(old) {
        if !new.has_attribute(&name) && !OPERATORS_OWN.contains(&name.as_str()) {
            _ = old.remove_attribute(&name);
        }
    }
    for name in names(new) {
        let value = new.get_attribute(&name);
        if old.get_attribute(&name) != value {
            _ = old.set_attribute(&name, &value.unwrap_or_default());
        }
    }
}
