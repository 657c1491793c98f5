//! How programs end, and what must not crash, hang, stall or grow on the way.
//!
//! `matrix` starts a process for each `case`. In that process, `program` sets up a `scene`, runs
//! the script of `mapping` or of `ring` up to the case's point, and lets the ending happen there.
//! The other modules have ordinary tests.

pub mod backlog;
mod case;
pub mod driver;
pub mod lost_contexts;
mod mapping;
pub mod matrix;
pub mod orphans;
pub mod program;
pub mod recovery;
mod ring;
mod ring_ends;
mod scene;
mod worker;
