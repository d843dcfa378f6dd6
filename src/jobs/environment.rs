//! What a job's children get: their variables and, if asked for, their sandbox.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::JobContext;
use crate::{
    config::Settings,
    domain::task::Spec,
    error::{Code, Error, IoContext, Result},
    id::JobId,
    os::{self, sandbox},
    project::Site,
    store::JobFiles,
    worker::{self, Worker},
};

/// Where a sandboxed child in `dir` may write, apart from its temporary folder.
///
/// It fails rather than leave the state directory open, since no rule can be carved out of another.
pub fn writable(
    settings: &Settings,
    state: &Path,
    dir: &Path,
    worker: &dyn Worker,
) -> Result<Vec<PathBuf>> {
    sandbox::require_support().map_err(unenforceable)?;
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let others: Vec<PathBuf> = worker
        .state_dirs()
        .into_iter()
        .chain(worker.also_writes())
        .chain(settings.sandbox_writable.clone())
        .map(real)
        .collect();
    // Our worktrees are inside the state directory, and a task has to write to its own.
    let opens_state = others
        .iter()
        .map(PathBuf::as_path)
        .find(|path| path.starts_with(state) || state.starts_with(path));
    if let Some(path) = opens_state.or(Some(dir).filter(|dir| state.starts_with(dir))) {
        return Err(Code::Unavailable.error(
            format!(
                "the sandbox would allow writes to {}, which overlaps the state directory {}",
                path.display(),
                state.display()
            ),
            "Set WB_STATE_DIR to a place outside it, or narrow WB_SANDBOX_WRITABLE.",
        ));
    }
    Ok(others.into_iter().chain([dir.into()]).collect())
}

fn unenforceable(cause: std::io::Error) -> Error {
    Code::Unavailable.error(
        format!("the sandbox cannot be enforced: {cause}"),
        "Run on a system that has it, or without the sandbox.",
    )
}

pub fn withhold_keys(
    command: &mut Command,
    settings: &Settings,
    worker: Option<&(dyn Worker + 'static)>,
) {
    let own = worker.map(|worker| worker.keys()).unwrap_or_default();
    let workers: Vec<_> = worker::all(settings).collect();
    for name in settings.withheld().chain(workers.iter().flat_map(|it| it.profile().keys)) {
        if !settings.passes(name) && !own.iter().any(|key| key == name) {
            command.env_remove(name);
        }
    }
    // A key that is meant for planning would take the place of the worker's subscription.
    if let Some(worker) = worker
        && settings.for_planning().next().is_some()
        && worker.has_own_login()
    {
        let named = worker.named_keys();
        for name in settings.for_planning().filter(|name| !named.iter().any(|key| key == name)) {
            command.env_remove(name);
        }
    }
}

impl JobContext<'_> {
    /// Readies a child to run at `site`. Of all the keys that we know, only a `worker` gets any.
    pub fn prepare(
        &self,
        mut command: Command,
        site: &Site,
        spec: &Spec,
        worker: Option<&(dyn Worker + 'static)>,
    ) -> Result<Command> {
        withhold_keys(&mut command, self.settings, worker);
        command.current_dir(&site.dir);
        site.set_variables(&mut command);
        if let Some(port) = self.owner.first_port()? {
            command.env("WB_PORT", port.to_string());
        }
        if !spec.sandbox {
            return Ok(command);
        }
        let worker = worker::named(&spec.worker, self.settings)?;
        // A rule can only name what exists, and the worker could not make its folders from inside.
        for folder in worker.state_dirs() {
            fs::create_dir_all(&folder).cannot("create", &folder)?;
        }
        let temp = self.temp_dir()?;
        let mut paths = writable(self.settings, self.state.root(), &site.dir, &*worker)?;
        paths.extend(site.annex());
        command.envs(
            ["TMPDIR", "TMP", "TEMP"]
                .iter()
                .chain(worker.profile().temp_variables)
                .map(|name| (name, &temp)),
        );
        // zsh puts its here-documents there.
        command.env("TMPPREFIX", temp.join("zsh"));
        paths.push(temp);
        sandbox::confine(command, &paths).map_err(unenforceable)
    }

    /// A private temporary folder, to which even sandboxed children may write.
    pub fn temp_dir(&self) -> Result<PathBuf> {
        let link = self.files.temp_link();
        if let Ok(temp) = fs::read_link(&link) {
            return Ok(temp);
        }
        // The link comes first, so that no folder is ever left that recovery does not know of.
        let temp = env::temp_dir().join(temp_name(self.id));
        os::file::link(&temp, &link).cannot("create", &link)?;
        if let Err(error) = os::file::create_new_private_dir(&temp) {
            let _ = fs::remove_file(link);
            return Err(error).cannot("create", &temp);
        }
        Ok(temp)
    }
}

/// Short, because the path of a socket in it may have only about 100 bytes.
fn temp_name(id: JobId) -> String {
    format!("workbuddy-{}", id.prefix(8))
}

pub fn remove_temp_dir(files: &JobFiles, id: JobId) {
    if let Ok(temp) = fs::read_link(files.temp_link())
        && temp.ends_with(temp_name(id))
    {
        let _ = os::file::remove_tree(&temp);
        let _ = fs::remove_file(files.temp_link());
    }
}
