//! What a request brings with it: who asks, from which browser, for which address.

mod browser;
mod field_names;
mod filter;
mod keeper;
mod local_time;
mod notice;
mod place;
mod problem;
mod sent_form;
mod sign_on;
mod url;
mod visit;

pub use browser::{Browser, Console};
pub use filter::{filter_fields, filter_names, read_filter};
pub use keeper::{Guest, Keeper};
pub use local_time::parse_local_time;
pub use notice::Notice;
pub use place::Place;
pub use problem::Problem;
pub use sent_form::SentForm;
pub use sign_on::{SignOn, client, onward};
pub use url::{Url, parse_field, parse_time};
pub use visit::{TICKET, Visit};
