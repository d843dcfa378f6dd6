//! The command-line face: parse, call the service, render.

mod board;
mod call;
mod context;
mod doctor;
mod flags;
mod follow;
mod inbox;
mod init;
mod inspect;
mod install;
mod plan;
mod render;
mod review;
mod ship;
mod start;
mod tasks;
mod term;
mod upkeep;
mod wait;
mod words;
mod worker_flags;

use std::{
    env,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    str::FromStr,
    time::Duration,
};

use clap::{
    CommandFactory, Parser, Subcommand,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use flags::Flags;
use words::TerminalWords;

use crate::{
    config::Settings,
    error::{Code, Error, IoContext, Result},
    id::JobId,
    mcp,
    reply::ErrorReply,
    runner::far,
    service::{self, Service, request::Request},
    text, worker,
};

const NAME: &str = "workbuddy-mcp";
const STDIN: &str = "standard input";

/// One agent plans and reviews, another writes the code, and this keeps the record.
#[derive(Default, Parser)]
#[command(version, name = NAME, max_term_width = 100)]
#[command(
    after_help = "Exit codes: 0 done, 1 the work or the call failed, 2 a wrong argument or setting."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON instead of text
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Add this server to a host's configuration
    Install(install::Args),
    /// Write a .workbuddy.toml with this project's checks
    Init(init::Args),
    /// Check the set-up, and say how to mend it
    Doctor(doctor::Args),
    /// Plan a request, run and judge it, and end with a branch or a pull request
    Ship(Box<ship::Args>),
    /// List what waits for a decision, and why
    Inbox(inbox::Args),
    /// Review tasks and plans in the browser
    Board(board::Args),
    /// Wait for tasks, plans or runs to end
    Wait(wait::Args),
    #[command(flatten)]
    Task(tasks::Command),
    /// Create, read, edit, judge and run plans
    #[command(subcommand)]
    Plan(plan::Command),
    /// Show what a plan would send to the model
    Context(context::Args),
    /// Add up tokens and cost
    Usage(upkeep::Usage),
    /// Free old logs, snapshots and delivered worktrees
    Gc(upkeep::Gc),
    /// Call one tool through a real MCP client
    Call(call::Args),
    /// Serve MCP on stdio (the default, off a terminal)
    Serve(Flags),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Supervise {
        job: JobId,
        #[arg(long)]
        attached: bool,
    },
    #[command(hide = true)]
    Notify { job: JobId },
    #[command(hide = true, subcommand)]
    Runner(FarCommand),
}

/// What another copy of this program starts on a runner.
#[derive(Subcommand)]
enum FarCommand {
    Serve,
    Hold { idle_seconds: u64 },
}

/// What every command for people has to hand.
struct App {
    service: Service,
    json: bool,
}

pub fn main() -> ExitCode {
    // Hosts give no arguments, and need not wait for the parser of every command to be built.
    let cli = if env::args_os().len() == 1 {
        Cli::default()
    } else {
        Cli::try_parse().unwrap_or_else(|error| with_inert_arguments(&error).exit())
    };
    let json = cli.json || matches!(cli.command, Some(Command::Call(_)));
    match run(cli) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            report(&error, json);
            ExitCode::from(if error.code == Code::InvalidArgument { 2 } else { 1 })
        }
    }
}

/// clap quotes an argument as it came, among escapes of its own. So the error is made again, from
/// arguments that a terminal cannot obey.
fn with_inert_arguments(error: &clap::Error) -> clap::Error {
    let arguments = env::args_os().map(|argument| term::inert(&argument.to_string_lossy()));
    match Cli::try_parse_from(arguments) {
        Err(again) => again,
        // The fault was an argument that is not UTF-8.
        Ok(_) => clap::Error::new(error.kind()).with_cmd(&Cli::command()),
    }
}

fn report(error: &Error, json: bool) {
    if json {
        term::print_json(&ErrorReply::new(error, &TerminalWords))
    } else {
        render::error(error)
    }
}

/// False if the command ran but what it reports on went badly.
fn run(cli: Cli) -> Result<bool> {
    let mut flags = cli.flags.variables();
    let command = match cli.command {
        None if io::stdin().is_terminal() => return Ok(Cli::command().print_help().is_ok()),
        command => command.unwrap_or(Command::Serve(Flags::default())),
    };
    if let Command::Serve(more) = &command {
        flags.extend(more.variables());
    }
    let settings = || Settings::load(flags.clone(), worker::NAMES);
    let app = |settings| App { service: Service::new(settings), json: cli.json };
    // Allowed roots fence in a host. A person who has set none may work anywhere.
    let personal = || settings().map(Settings::unfenced).map(app);
    match command {
        Command::Install(args) => install::run(&app(settings()?), args),
        Command::Init(args) => init::run(&personal()?, args),
        Command::Doctor(args) => doctor::run(&app(args.choose_worker(settings()?)?), args),
        Command::Ship(args) => ship::run(&personal()?, *args),
        Command::Inbox(args) => inbox::run(&personal()?, args),
        Command::Board(args) => board::run(personal()?, args),
        Command::Wait(args) => wait::run(&personal()?, args),
        Command::Task(command) => tasks::run(&personal()?, command),
        Command::Plan(command) => plan::run(&personal()?, command),
        Command::Context(args) => context::run(&personal()?, args),
        Command::Usage(args) => upkeep::usage(&personal()?, args),
        Command::Gc(args) => upkeep::gc(&personal()?, args),
        Command::Call(args) => call::run(&settings()?, args),
        Command::Serve(_) => mcp::serve(Service::new(settings()?)).map(|()| true),
        Command::Completions { shell } => {
            term::print_exactly(&completions(shell));
            Ok(true)
        }
        Command::Supervise { job, attached } => {
            service::supervise(Settings::inherited(worker::NAMES)?, job, attached).map(|()| true)
        }
        Command::Runner(FarCommand::Serve) => far::serve().map(|()| true),
        Command::Runner(FarCommand::Hold { idle_seconds }) => {
            far::hold(Duration::from_secs(idle_seconds)).map(|()| true)
        }
        Command::Notify { job } => inbox::notify(&app(Settings::inherited(worker::NAMES)?), job),
    }
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), NAME, &mut script);
    // clap_complete spells the hyphen in our name in two ways, so that bash would match nothing.
    String::from_utf8_lossy(&script).replace("workbuddy__subcmd__mcp", "workbuddy__mcp")
}

impl App {
    /// Prints `value` under `--json`, and otherwise lets `show` print it for a person.
    fn output(&self, value: &impl serde::Serialize, show: impl FnOnce()) {
        if self.json { term::print_json(value) } else { show() }
    }
}

fn here() -> Result<PathBuf> {
    env::current_dir().cannot("find", Path::new("the current directory"))
}

/// An argument that is text, or `-` for standard input.
fn text_or_stdin(argument: String) -> Result<String> {
    if argument == "-" {
        text::file::read_from(io::stdin(), Path::new(STDIN), 1 << 20)
    } else {
        Ok(argument)
    }
}

/// The file that an argument names, or standard input for `-`.
struct InputFile<'a> {
    /// For errors.
    name: &'a Path,
    text: String,
}

impl<'a> InputFile<'a> {
    fn read(path: &'a Path, limit: u64) -> Result<Self> {
        if path != "-" {
            return Ok(Self { name: path, text: text::file::read(path, limit)? });
        }
        let name = Path::new(STDIN);
        Ok(Self { name, text: text::file::read_from(io::stdin(), name, limit)? })
    }
}

/// A request that a command has built, held to the same limits as a host's.
fn checked<R: Request>(request: R) -> Result<R> {
    request.validated(words::argument)
}

/// Parses an argument that is one of `names`, where a hyphen stands for an underscore.
fn one_of<T>(
    names: impl IntoIterator<Item: Into<PossibleValue>>,
) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.replace('-', "_").parse())
}
