//! The components that pages are made of.

mod announcement;
mod badge;
mod chart;
mod dialog;
mod diff;
mod first_message;
mod form;
mod icon;
mod incident;
mod layout;
mod message_table;
mod pause;
mod payload;
pub mod preview;
mod shown;
mod table;
mod time;
mod tree;
pub mod words;

pub use announcement::Announcement;
pub use badge::{Badge, RunBadge, StateBadge, Status, Tone};
pub use chart::{Chart, FailureChart, Legend, Progress, Sparkline};
pub use dialog::{Dialog, FormDialog, Opener, dialog_id};
pub use diff::Diff;
pub use first_message::FirstMessage;
pub use form::{Field, Fields, Form, NewPassword, Reason, Select, TenantField, fields, typed};
pub use icon::{Icon, Shape};
pub use incident::{IncidentBadge, IncidentBanner, incident_extent};
pub use layout::{Callout, Empty, Heading, Panel, Tab, Tabs, fact};
pub use message_table::{MessageTable, message_fields, message_name, why_waiting};
pub use pause::{PauseBanner, PauseDialog, ResumeButton};
pub use payload::Payload;
pub use shown::Shown;
pub use table::{OffsetPager, Pager, Table, clipped, figure, past_the_end, wait};
pub use time::{Clock, Time, datetime_value};
pub use tree::ReplayTree;
