//! What users depend on: the state that earlier versions wrote, the tools, and the commands.

mod interface;
mod reference;
mod state;

use std::{fs, path::PathBuf};

pub use state::{read_everything, read_everything_with};

use crate::{converge::guidance, support::*};

/// It has a folder for each release, which is never edited.
pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<PathBuf> = entries.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders
}

pub fn tools() -> Value {
    World::new().serve().request("tools/list", json!({}))
}

/// The help of every command.
pub fn commands() -> String {
    help(&World::new(), &[])
}

fn help(world: &World, path: &[&str]) -> String {
    let page = stdout(&world.run(&[path, &["--help"]].concat()));
    let mut pages = format!("$ {} --help\n{page}\n", path.join(" "));
    let listing = page.split("\n\n").find(|section| section.starts_with("Commands:\n"));
    for line in listing.unwrap_or_default().lines() {
        let name = line.strip_prefix("  ").and_then(|line| line.split(' ').next());
        if let Some(name) = name.filter(|name| !["", "help"].contains(name)) {
            pages += &help(world, &[path, &[name]].concat());
        }
    }
    pages
}

#[test]
fn the_tools_are_as_released() {
    insta::assert_snapshot!(format!("{:#}", tools()));
}

#[test]
fn the_commands_are_as_released() {
    insta::assert_snapshot!(commands());
}

#[test]
fn the_instructions_and_the_prompt_are_as_released() {
    let world = World::new();
    let prompts = world.serve().request("prompts/list", json!({}));
    let (instructions, prompt) = (guidance::instructions(&world), guidance::prompt(&world));
    insta::assert_snapshot!(format!("{instructions}\n\n{prompts:#}\n\n{prompt}"));
}
