//! The components that pages are made of.

mod badge;
mod chart;
mod diff;
mod form;
mod icon;
mod layout;
mod message_table;
mod pause;
mod payload;
pub mod preview;
mod table;
mod time;
mod tree;
pub mod words;

pub use badge::{Badge, RunBadge, Standing, StateBadge, Tone};
pub use chart::{Chart, Legend, Progress, Sparkline};
pub use diff::Diff;
pub use form::{Dialog, Field, Fields, Form, FormDialog, NewPassword, Opener, Reason, Select, dialog_id, fields};
pub use icon::{Icon, Shape};
pub use layout::{Callout, Empty, FirstMessage, Heading, Panel, Tab, Tabs, fact};
pub use message_table::{MessageTable, message_fields, message_name, why_waiting};
pub use pause::{PauseBanner, PauseDialog, ResumeButton};
pub use payload::Payload;
pub use table::{Pager, Table, clipped, figure};
pub use time::{Clock, Time, datetime_value};
pub use tree::ReplayTree;
