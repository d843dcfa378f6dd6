//! Launching, admitting, stopping and recovering jobs of any kind.

pub mod environment;
pub mod launch;
pub mod log;
pub mod recovery;
pub mod supervisor;

pub use supervisor::Supervisor;
