//! The parts that run in the browser. Every page works without them.
//!
//! They find what they act on through `data-` attributes in the server's HTML:
//!
//! | Attribute | Meaning |
//! |---|---|
//! | `data-poll`, `data-every` | on `<main>`: where to ask for news, and how often |
//! | `data-live` | a named region that follows the server |
//! | `data-rows`, `data-key` | rows that keep their places while someone is on them |
//! | `data-keep` | what polls leave out or an island has changed, and a poll must not erase |
//! | `data-row`, `data-open`, `data-requeue`, `data-pick`, `data-close` | what the keys reach |

mod copy;
mod dialogs;
mod dom;
mod freshness;
mod morph;
mod preferences;
mod selection;
mod shortcuts;
mod tenant_finder;

pub use copy::CopyButton;
pub use dialogs::Dialogs;
pub use freshness::{Freshness, POLL_HEADER};
pub use preferences::{THEME_COOKIE, ThemeToggle, ZONE_COOKIE, ZoneToggle};
pub use selection::SelectionBar;
pub use shortcuts::Shortcuts;
pub use tenant_finder::TenantFinder;
