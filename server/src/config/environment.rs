//! `${NAME}` in any string stands for an environment variable, and `$${` for a literal `${`.
//!
//! Strings are expanded after parsing, so a variable's value is never read as TOML. The value loses the white
//! space around it, such as the line end of the file that it came from.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The values that came from the environment, kept in order to strike them from error messages.
#[derive(Default)]
pub struct Substitutions(Vec<(String, String)>);

pub struct Unexpandable {
    pub offset: usize,
    pub key: String,
    pub problem: String,
}

impl Substitutions {
    pub fn expand(&mut self, table: &mut DeTable<'_>) -> Result<(), Unexpandable> {
        table.iter_mut().try_for_each(|(key, value)| {
            // A webhook source takes a secret both with and without its white space.
            self.expand_value(value, key.get_ref() != "secrets").map_err(|mut error| {
                error.key = format!("{}.{}", key.get_ref(), error.key).trim_end_matches('.').into();
                error
            })
        })
    }

    pub fn conceal(&self, message: &str) -> String {
        self.0.iter().fold(message.into(), |message, (name, value)| {
            let placeholder = format!("${{{name}}}");
            let message = replace_whole(&message, value, &placeholder);
            replace_whole(&message, &value.escape_debug().to_string(), &placeholder)
        })
    }

    fn expand_value(&mut self, value: &mut Spanned<DeValue<'_>>, trim: bool) -> Result<(), Unexpandable> {
        let offset = value.span().start;
        match value.get_mut() {
            DeValue::Table(table) => self.expand(table),
            DeValue::Array(items) => items.iter_mut().try_for_each(|item| self.expand_value(item, trim)),
            DeValue::String(text) => {
                let expanded = self.expand_text(text, trim);
                *text = expanded.map_err(|problem| Unexpandable { offset, key: String::new(), problem })?.into();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn expand_text(&mut self, mut rest: &str, trim: bool) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let (name, after) = after
                .split_once('}')
                .filter(|(name, _)| is_name(name))
                .ok_or("write a variable as ${NAME}, and a literal ${ as $${")?;
            // An empty secret would verify signatures that anyone can make.
            let value = std::env::var(name)
                .ok()
                .filter(|value| !value.trim().is_empty())
                .ok_or_else(|| format!("the environment variable {name} is not set, or is empty"))?;
            expanded.push_str(if trim { value.trim() } else { &value });
            self.0.push((name.into(), value.trim().into()));
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// Leaves longer words alone, in which a short value may occur by chance.
fn replace_whole(text: &str, value: &str, placeholder: &str) -> String {
    let (mut replaced, mut end) = (String::new(), 0);
    for (start, _) in text.match_indices(value) {
        let (before, after) = (&text[..start], &text[start + value.len()..]);
        if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
            replaced.extend([&text[end..start], placeholder]);
            end = start + value.len();
        }
    }
    replaced + &text[end..]
}
