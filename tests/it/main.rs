//! The product as its users meet it: the built binary, over MCP and at the command line.

mod commands;
mod directories;
mod evidence;
mod lifetime;
mod misbehaviour;
mod planning;
mod protocol;
mod real;
mod rounds;
mod snapshots;
mod support;
