//! What a request brings with it: who asks, from which browser, for which address.

mod browser;
mod notice;
mod problem;
mod url;
mod visit;

pub use browser::{Browser, Console};
pub use notice::Notice;
pub use problem::Problem;
pub use url::{Url, parse_field, parse_time};
pub use visit::{TICKET, Visit};
