//! The runner that is this machine.

use std::{path::PathBuf, process::Command};

use super::{
    Halt, Listener, Question, Runner, Turn, TurnEnd, conversation::Conversation, two_way::TwoWay,
};
use crate::{
    domain::{evidence::CheckResult, task::Report, test_results::CheckRun},
    error::{Error, Result},
    evidence::{
        checks::{self, Shell},
        furnish::Furnishing,
        proof::{Findings, Prover},
        setup_changes,
    },
    worker::{self, Invocation, Program, ProjectFolders, Session, Worker},
};

pub struct Here<'a> {
    pub shell: Shell<'a>,
    pub project: ProjectFolders,
}

impl<'a> Here<'a> {
    pub fn new(shell: Shell<'a>) -> Self {
        let site = &shell.site;
        Self { project: ProjectFolders::new(&site.dir, site.top(), site.checkout()), shell }
    }

    fn find_worker(&self) -> Result<(Box<dyn Worker>, Program)> {
        let Shell { job, spec, .. } = self.shell;
        let worker = worker::named(&spec.worker, job.settings)?;
        let program = worker.locate(job.settings)?;
        Ok((worker, program))
    }

    fn open_session(
        &self,
        worker: &(dyn Worker + 'static),
        program: &Program,
        turn: &Turn,
    ) -> Result<(Command, Box<dyn Session>)> {
        let Shell { job, site, spec } = &self.shell;
        let invocation = Invocation {
            prompt: &turn.prompt,
            session: &turn.session,
            project: &self.project,
            temp: &job.temp_dir()?,
            model: spec.model.as_deref(),
            effort: spec.effort,
            max_turns: spec.max_turns,
            is_capped: !spec.budget.is_unlimited(),
            max_cost_usd: turn.max_cost_usd,
            read_only: spec.read_only,
            confined: spec.sandbox,
            first_on_path: site.venv().map(|venv| venv.join("bin")),
            two_way: turn.is_two_way,
        };
        let mut command = program.command();
        let session = worker.open(&mut command, &invocation)?;
        Ok((job.prepare(command, site, spec, Some(worker))?, session))
    }
}

impl Runner for Here<'_> {
    fn furnish(
        &mut self,
        make: &dyn Fn() -> Result<()>,
        report: &mut Report,
    ) -> Result<Option<CheckResult>, Halt> {
        let shell @ Shell { job, site, spec } = &self.shell;
        let worktree = site.worktree().ok_or_else(|| Error::internal("there is no worktree"))?;
        let (setup, checks) = (worktree.setup.as_deref(), &spec.checks);
        let furnished = Furnishing { shell, worktree, setup, checks }.run(
            report,
            make,
            |script, log, report| {
                setup_changes::watch(job.state, &site.area(), report, || shell.run(script, log))
            },
        );
        furnished.map_err(|error| Halt::after(error, job.stop))
    }

    fn send_files(&mut self, _: &mut Report) -> Result<(), Halt> {
        Ok(())
    }

    fn collect_files(&mut self, _: &mut Report) -> Result<(), Halt> {
        Ok(())
    }

    fn is_two_way(&mut self) -> Result<bool, Halt> {
        let (worker, program) = self.find_worker()?;
        Ok(TwoWay::of(self.shell.job, &*worker, &program).is_supported(self.shell.spec))
    }

    fn work(&mut self, turn: Turn, listener: &mut dyn Listener) -> Result<TurnEnd, Halt> {
        let (Shell { job, site, .. }, (worker, program)) = (&self.shell, self.find_worker()?);
        let (command, session) = self.open_session(&*worker, &program, &turn)?;
        let end = Conversation::new(*job, &site.dir, session, turn.is_live, listener)
            .hold(command, &program);
        // Only now is it clear that the two-way session was what failed.
        if turn.is_fallback && end.has_begun {
            TwoWay::of(*job, &*worker, &program).remember(false);
        }
        // If it fails, the snapshot shows the files.
        let _ = site.hide_venv();
        Ok(end)
    }

    fn check(&mut self, script: &str, log: PathBuf) -> Result<CheckRun, Halt> {
        self.shell.check(script, log).ok_or(Halt::Stopped)
    }

    fn compare(
        &mut self,
        Question { subject, trusts_cache }: Question,
        runs: &[CheckRun],
        earlier: Option<Findings>,
    ) -> Result<Findings, Halt> {
        let prover = Prover { shell: self.shell.clone(), subject, trusts_cache };
        prover.compare(runs, earlier).ok_or(Halt::Stopped)
    }

    fn has_bash(&self) -> bool {
        checks::has_bash()
    }
}
