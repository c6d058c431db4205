//! What webhook sources have in common with the server's other routes: how a body is read, and how an error
//! is answered. It is for `postroom-server` alone, and can change in any release.

mod bodies;
mod budget;
mod coding;
mod problem;
pub mod text;

pub use bodies::{Bodies, Holder, Network, Upload};
pub use budget::{Budget, Reservation};
pub use problem::Problem;
