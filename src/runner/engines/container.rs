//! podman and docker, whose commands are the same as far as we use them.

use std::time::Duration;

use super::{BRIEFLY, Engines, PROGRAM, Wait, hold, labels};
use crate::{
    config::Container,
    domain::placement::{Address, Placement},
    error::{Code, Result},
};

impl Engines<'_> {
    pub(super) fn container_address(&self, container: &Container) -> Result<Address> {
        let mut installed = ["podman", "docker"].into_iter().filter(|it| self.program(it).is_ok());
        let engine = container.engine.as_deref().or_else(|| installed.next()).ok_or_else(|| {
            let hint = "Install one of them, or add its folder to PATH.";
            Code::Unavailable.error("neither podman nor docker was found", hint)
        })?;
        Ok(Address::Container { engine: engine.into() })
    }

    /// Nothing is mounted, and no variable is passed.
    pub(super) fn create_container(
        &self,
        placement: &Placement,
        Container { image, options, .. }: &Container,
        idle: Duration,
        wait: Wait,
    ) -> Result<()> {
        let mut command = self.command(&placement.address)?;
        command.arg("run").args(options).args(["--detach", "--rm", "--name", &placement.name()]);
        command.args(labels(placement).map(|(name, value)| format!("--label={name}={value}")));
        command.args(["--entrypoint", PROGRAM, image]).args(hold(idle));
        (wait.show)(format!("starting a container of {image}"));
        let started =
            self.run(command, &[], wait.patience, &format!("start a container of {image}"));
        started.map(drop).map_err(|error| {
            error.with_hint(
                "Check that the engine runs and has the image, and that the image has \
                 workbuddy-mcp on its PATH.",
            )
        })
    }

    pub(super) fn fate_of_container(&self, placement: &Placement) -> Result<Option<String>> {
        let is_running = self.lists_container(placement, &[])?;
        Ok((!is_running).then(|| "has stopped or was removed".into()))
    }

    pub(super) fn remove_container(&self, placement: &Placement) -> Result<()> {
        let mut command = self.command(&placement.address)?;
        command.args(["rm", "--force", "--volumes", &placement.name()]);
        match self.run(command, &[], BRIEFLY, &format!("remove {}", placement.describe())) {
            // Some versions fail on one that is gone, or that is just removing itself.
            Err(error) if self.lists_container(placement, &["--all"])? => Err(error),
            _ => Ok(()),
        }
    }

    /// Unlike `inspect`, it fails only if the engine does.
    fn lists_container(&self, placement: &Placement, options: &[&str]) -> Result<bool> {
        let mut command = self.command(&placement.address)?;
        let filter = format!("name={}", placement.name());
        command.args(["ps", "--quiet", "--filter", &filter]).args(options);
        let doing = format!("look for {}", placement.describe());
        Ok(!self.run(command, &[], BRIEFLY, &doing)?.is_empty())
    }
}
