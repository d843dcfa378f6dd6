//! A scriptable stand-in for the CodeBuddy CLI, quirks included. See `README.md` beside this file.

mod events;
mod input;
mod script;
mod session;

use std::{
    env, fs,
    io::{
        Write, {self},
    },
    os::unix::process::CommandExt,
    path::Path,
    process::{
        Command, Stdio, {self},
    },
    thread,
    time::Duration,
};

use events::Events;
use input::Input;
use script::Step;
use serde_json::json;
use session::Session;

const OPTIONS: &[&str] = &[
    "-p",
    "--output-format",
    "--permission-mode",
    "--tools",
    "--allowedTools",
    "--strict-mcp-config",
    "--mcp-config",
    "--setting-sources",
    "--max-turns",
    "--model",
    "--effort",
    "--session-id",
    "--resume",
    "--settings",
];
const TWO_WAY_OPTIONS: &[&str] = &["--input-format", "--replay-user-messages"];

struct Arguments(Vec<String>);

impl Arguments {
    fn values(&self, option: &str) -> Vec<&str> {
        let after = self.0.iter().skip_while(|arg| *arg != option).skip(1);
        after.take_while(|arg| !arg.starts_with('-')).map(String::as_str).collect()
    }

    fn value(&self, option: &str) -> Option<&str> {
        self.values(option).first().copied()
    }
}

fn main() -> io::Result<()> {
    let arguments = Arguments(env::args().skip(1).collect());
    if arguments.0 == ["--version"] {
        println!("2.163.0-fake");
        return Ok(());
    }
    let is_old =
        ["FAKE_CLI_ONE_SHOT", "FAKE_CLI_IGNORE_STDIN"].iter().any(|it| env::var_os(it).is_some());
    let options = if is_old { OPTIONS.to_vec() } else { [OPTIONS, TWO_WAY_OPTIONS].concat() };
    if arguments.0.iter().any(|arg| arg == "--help") {
        println!("{}", options.join("\n"));
        return Ok(());
    }
    if let Some(option) =
        arguments.0.iter().find(|arg| arg.starts_with('-') && !options.contains(&arg.as_str()))
    {
        eprintln!("error: unknown option '{option}'");
        process::exit(1);
    }
    // Like the real one, it exits 0 on SIGTERM, with no result.
    let always = std::sync::Arc::new(true.into());
    signal_hook::flag::register_conditional_shutdown(signal_hook::consts::SIGTERM, 0, always)?;

    let two_way = arguments.value("--input-format").is_some();
    let Input { prompt, steering } = input::read(two_way)?;
    session::record_call(&arguments.0, &prompt)?;
    let mut session = match arguments.value("--resume") {
        None => Session::new(arguments.value("--session-id").unwrap_or("unnamed"), &prompt),
        Some(id) => Session::find(id).unwrap_or_else(|| {
            let error = format!("No conversation found with session ID: {id}");
            println!("{}", json!({"type": "error", "error": error}));
            process::exit(0)
        }),
    };
    let steps = script::steps(&session.first_prompt, session.runs)?;
    session.runs += 1;
    let mut events = Events::new(session, arguments.value("--model").unwrap_or("default-model"));
    let max_turns =
        arguments.value("--max-turns").and_then(|turns| turns.parse().ok()).unwrap_or(u64::MAX);
    events.unreplayed.extend(two_way.then_some(prompt));
    for step in steps {
        if let Step::Listen = step {
            events.init()?;
            events.unreplayed.extend(steering.recv_timeout(Duration::from_secs(300)));
        }
        if events.turns >= max_turns && (step.tool().is_some() || matches!(step, Step::Say(_))) {
            return events.failure(&format!("Max turns ({max_turns}) exceeded"), None);
        }
        match step.tool() {
            // Commas in `--allowedTools` are not separators, so such a list allows nothing.
            Some(tool) if !arguments.values("--allowedTools").contains(&tool) => {
                events.denial(tool)?
            }
            _ => perform(step, &mut events)?,
        }
    }
    Ok(())
}

fn perform(step: Step, events: &mut Events) -> io::Result<()> {
    match step {
        Step::Write(path, text) => write(events, &path, &text),
        Step::Copy(source, path) => {
            write(events, &path, &fs::read_to_string(script::beside(&source))?)
        }
        Step::Edit(path, old, new) => {
            let file = std::path::absolute(&path)?;
            let input = json!({"file_path": file, "old_string": old, "new_string": new});
            events.tool_use("Edit", input)?;
            let text = fs::read_to_string(&path)?;
            fs::write(&path, text.replacen(&old, &new, 1))?;
            events.tool_result("Edited", !text.contains(&old), None)
        }
        Step::Bash(command) => {
            events.tool_use("Bash", json!({"command": command, "description": "run"}))?;
            let output = shell(&command).output()?;
            events.tool_result(
                &String::from_utf8_lossy(&output.stdout),
                false,
                output.status.code(),
            )
        }
        Step::Deny(tool) => events.denial(&tool),
        Step::Say(answer) => events.success(&answer),
        Step::Recite(source) => events.success(&fs::read_to_string(script::beside(&source))?),
        Step::Http(status) => events.failure(&format!("{status} scripted failure"), Some(status)),
        Step::SignedOut => events.failure(
            "Authentication required. Please use /login command to sign in to your account",
            None,
        ),
        Step::Init => events.init(),
        Step::Listen => Ok(()),
        Step::Fail(message, status) => events.failure(&message, Some(status)),
        Step::Trickle => {
            events.trickle = true;
            Ok(())
        }
        Step::Print(text, times) => {
            (0..times).try_for_each(|_| io::stdout().write_all(text.as_bytes()))
        }
        Step::Raw(command) => shell(&command).status().map(drop),
        Step::Await(path) => {
            wait_for(Path::new(&path));
            Ok(())
        }
        Step::Exit(code) => io::stdout().flush().map(|()| process::exit(code)),
    }
}

/// Bounded, so that a failed test leaves nothing behind for long.
fn wait_for(path: &Path) {
    for _ in (0..30_000).take_while(|_| !path.exists()) {
        thread::sleep(Duration::from_millis(10));
    }
}

fn write(events: &mut Events, path: &str, text: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    events.tool_use("Write", json!({"file_path": path, "content": text}))?;
    let written =
        fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, text));
    events.tool_result("Wrote the file", written.is_err(), None)
}

/// Shell commands get a session of their own, as with every real worker.
#[expect(unsafe_code)]
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).stdin(Stdio::null());
    // SAFETY: `setsid` is async-signal-safe and the closure allocates nothing.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    command
}
