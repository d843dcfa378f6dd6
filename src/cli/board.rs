//! `board`: starts the browser's face, and says where it is.

use serde_json::json;

use super::{App, term};
use crate::{board::Listener, error::Result, os};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 is any [default: 7466, if it is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Shut out the browsers that any other board has let in
    #[arg(long)]
    sign_out: bool,
}

pub fn run(App { service, json }: App, args: Args) -> Result<bool> {
    let listener = Listener::bind(service, args.port, args.sign_out)?;
    if json {
        term::print(&json!({"url": listener.link()}).to_string());
    } else {
        term::print(&listener.link());
        term::note("Whoever has this link can act as you. Ctrl-C closes the board, and no task.");
    }
    if !args.no_open
        && let Err(error) = os::browser::open(&listener.one_time_link())
    {
        term::note(&format!("No browser could be started ({error}), so open the link yourself."));
    }
    listener.serve().map(|()| true)
}
