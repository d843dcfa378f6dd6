//! The user's own programs that lead to a runner. Each brings its configuration and its login.

mod container;
mod kubernetes;
mod manifest;
mod ssh;

use std::{process::Command, time::Duration};

use crate::{
    config::{Runner, RunnerKind, Settings},
    domain::placement::{Address, Placement},
    error::{Code, Result},
    jobs::{Supervisor, environment::withhold_keys},
    os::{capture::capture_unswept, child::Exit, search, stop::Stop},
    text,
};

/// On the far side's PATH.
const PROGRAM: &str = "workbuddy-mcp";
const SERVE: [&str; 2] = ["runner", "serve"];
/// For a command that only asks an engine, or tells it something.
const BRIEFLY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Engines<'a> {
    pub settings: &'a Settings,
    pub stop: &'a Stop,
}

/// How long a container or a pod may take to start, and who is told why it has not.
pub struct Wait<'a> {
    pub patience: Duration,
    /// False for someone who would rather hear at once that the image cannot be fetched.
    pub outlasts_setbacks: bool,
    pub show: &'a mut dyn FnMut(String),
}

impl<'a> Engines<'a> {
    pub fn of(supervisor: &'a Supervisor) -> Self {
        Self { settings: &supervisor.settings, stop: &supervisor.stop }
    }

    /// Where the runner could put a new placement.
    pub fn addresses(&self, runner: &Runner) -> Result<Vec<Address>> {
        Ok(match &runner.kind {
            RunnerKind::Ssh { hosts } => {
                hosts.iter().map(|host| Address::Ssh { host: host.clone() }).collect()
            }
            RunnerKind::Container(container) => vec![self.container_address(container)?],
            RunnerKind::Kubernetes(cluster) => vec![self.cluster_address(cluster)?],
        })
    }

    /// Starts its container or pod. Over SSH there is none.
    pub fn create(&self, placement: &Placement, runner: &Runner, wait: Wait) -> Result<()> {
        match &runner.kind {
            RunnerKind::Ssh { .. } => Ok(()),
            RunnerKind::Container(container) => {
                self.create_container(placement, container, runner.idle, wait)
            }
            RunnerKind::Kubernetes(cluster) => {
                self.create_pod(placement, cluster, runner.idle, wait)
            }
        }
    }

    /// The command whose stdin and stdout are the link.
    pub fn dial(&self, placement: &Placement) -> Result<Command> {
        let mut command = self.command(&placement.address)?;
        match &placement.address {
            Address::Ssh { host } => ssh::dial(&mut command, host),
            Address::Container { .. } => {
                command.args(["exec", "--interactive", &placement.name(), PROGRAM]).args(SERVE);
            }
            Address::Pod { .. } => {
                command.args(["exec", "--stdin", &placement.name(), "--", PROGRAM]).args(SERVE);
            }
        }
        Ok(command)
    }

    /// What has become of its container or pod. `None` while that runs.
    pub fn fate(&self, placement: &Placement) -> Result<Option<String>> {
        match &placement.address {
            Address::Ssh { .. } => Ok(None),
            Address::Container { .. } => self.fate_of_container(placement),
            Address::Pod { .. } => self.fate_of_pod(placement),
        }
    }

    /// Removes its container or pod, if that is still there.
    pub fn remove(&self, placement: &Placement) -> Result<()> {
        match &placement.address {
            Address::Ssh { .. } => Ok(()),
            Address::Container { .. } => self.remove_container(placement),
            Address::Pod { .. } => self.remove_pod(placement),
        }
    }

    fn command(&self, address: &Address) -> Result<Command> {
        match address {
            Address::Ssh { .. } => self.program("ssh"),
            Address::Container { engine } => self.program(engine),
            Address::Pod { context, namespace } => {
                let mut command = self.program("kubectl")?;
                command.args(context.iter().map(|name| format!("--context={name}")));
                command.args(namespace.iter().map(|name| format!("--namespace={name}")));
                Ok(command)
            }
        }
    }

    /// It gets no key, since its own settings may pass variables on.
    fn program(&self, name: &str) -> Result<Command> {
        let path = search::full_path(&self.settings.shell_path);
        let found = search::find_in(&path, name).ok_or_else(|| {
            let hint = format!("Install {name}, or add its folder to PATH.");
            Code::Unavailable.error(format!("{name} was not found"), hint)
        })?;
        let mut command = Command::new(found);
        command.env("PATH", path);
        withhold_keys(&mut command, self.settings, None);
        Ok(command)
    }

    /// Returns what it prints. `doing` ends the sentence "cannot …".
    fn run(&self, command: Command, input: &[u8], limit: Duration, doing: &str) -> Result<String> {
        let program = std::path::Path::new(command.get_program()).file_name().unwrap_or_default();
        let hint = format!("Fix what {} reports, then try again.", program.display());
        let cause = match capture_unswept(command, input, limit, self.stop) {
            Ok(ran) if ran.exit == Exit::Code(0) => {
                return Ok(String::from_utf8_lossy(&ran.stdout).trim().into());
            }
            Ok(ran) => text::tail(&ran.stderr, 800),
            Err(error) => error.to_string(),
        };
        let message = self.settings.secrets.redact(format!("cannot {doing}: {cause}"));
        Err(Code::Unavailable.error(message, hint))
    }
}

/// The command that keeps a container or a pod there between jobs, after the program's name.
fn hold(idle: Duration) -> [String; 3] {
    ["runner".into(), "hold".into(), idle.as_secs().to_string()]
}

fn labels(placement: &Placement) -> [(&'static str, String); 2] {
    [
        ("app.kubernetes.io/managed-by", PROGRAM.into()),
        ("workbuddy-mcp/task", placement.owner.to_string()),
    ]
}
