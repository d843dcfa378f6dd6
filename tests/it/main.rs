//! The product as its users meet it: the built binary, over MCP and at the command line.

mod board;
mod commands;
mod converge;
mod delivery;
mod directories;
mod evidence;
mod faults;
mod history;
mod lifetime;
mod manual;
mod misbehaviour;
mod model;
mod people;
mod planning;
mod projects;
mod proof;
mod protocol;
mod real;
mod release;
mod resuming;
mod rounds;
mod runners;
mod runs;
mod sandbox;
mod setup;
mod snapshots;
#[cfg(target_os = "linux")]
mod soak;
mod steer;
mod structure;
mod support;
mod versions;
