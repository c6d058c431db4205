//! Upgrades, from a database that release 0.1.0 wrote and to schemas that no release has yet.

mod audit;
mod causes;
mod charts;
mod later;
mod prepared;
mod released;
mod steps;
mod stored;
mod traffic;

#[cfg(feature = "console")]
#[path = "../../console/browser.rs"]
#[allow(dead_code, reason = "the console's own tests use the rest")]
mod browser;
