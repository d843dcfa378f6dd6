//! The product as its users meet it: the built binary, over MCP and at the command line.

mod commands;
mod delivery;
mod directories;
mod evidence;
mod lifetime;
mod misbehaviour;
mod planning;
mod protocol;
mod real;
mod rounds;
mod runs;
mod sandbox;
mod snapshots;
mod support;
