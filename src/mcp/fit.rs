//! Cuts replies to the size that a host will take.

use std::collections::BTreeSet;

use serde::Serialize;

use super::words::HostWords;
use crate::{
    domain::{proof::Doubt, task::Task},
    error::Error,
    reply::{
        ErrorReply,
        inbox::InboxReply,
        list::{ListReply, SeveralReply},
        plan::{CurationReply, PlanReply},
        proof::ProofReply,
        run::RunReply,
        task::{CheckReply, FindingReply, ReviewReply, TaskReply},
    },
    service::view::{CurationView, Inbox, PlanView, RunView, ServerInfo, TaskList, TaskView},
    text::{self, redact::Secrets},
};

/// Every reply stays under this many bytes of JSON, because Codex cuts longer ones in the middle.
pub const REPLY_LIMIT: usize = 10_900;

/// The percentages of their usual room that fields are tried at, until a reply fits.
const SHARES: [usize; 10] = [300, 100, 70, 50, 35, 25, 15, 10, 5, 0];

pub fn task(view: &TaskView) -> Fitted<TaskReply> {
    let hint = "Read them whole with workbuddy_inspect: view `result`, `checks`, `tests`, `diff` \
                or `task`.";
    fit(&TaskReply::new(view, &HostWords), hint, Cutter::task)
}

pub fn run(view: &RunView) -> Fitted<RunReply> {
    let hint = "`workbuddy-mcp plan status ID --json` prints them whole.";
    fit(&RunReply::new(view, &HostWords), hint, Cutter::run)
}

/// As many of the tasks as fit. The cursor leads to the rest.
pub fn list(mut list: TaskList, server: &ServerInfo) -> ListReply {
    loop {
        let mut reply = ListReply::new(&list, server);
        for row in &mut reply.tasks {
            row.cwd = text::tail(&row.cwd, 200);
        }
        if fits(&reply) || list.tasks.len() <= 1 {
            return reply;
        }
        list.tasks.pop();
        list.has_more = true;
    }
}

/// Every task keeps its row. If they do not fit, the titles are cut, and then the kinds of doubt
/// go: `proof` still says that there are some.
pub fn several(tasks: &[Task]) -> SeveralReply {
    let mut reply = SeveralReply::new(tasks);
    if !fits(&reply) {
        for row in &mut reply.tasks {
            row.summary.title = text::head(&row.summary.title, 24);
        }
    }
    if !fits(&reply) {
        for row in &mut reply.tasks {
            row.summary.doubts.clear();
        }
    }
    reply
}

/// Runs get at most half of the room. The cursor leads to the tasks that do not fit.
pub fn inbox(mut inbox: Inbox) -> InboxReply {
    loop {
        let mut reply = InboxReply::new(&inbox, &HostWords);
        for row in &mut reply.tasks {
            row.task.cwd = text::tail(&row.task.cwd, 200);
        }
        for row in &mut reply.runs {
            (row.cwd, row.title) = (text::tail(&row.cwd, 200), text::head(&row.title, 200));
        }
        while size(&reply.runs) > REPLY_LIMIT / 2 {
            reply.runs.pop();
            *reply.runs_omitted.get_or_insert(0) += 1;
        }
        if fits(&reply) || inbox.tasks.len() <= 1 {
            return reply;
        }
        inbox.tasks.pop();
        inbox.has_more = true;
    }
}

pub fn plan(view: &PlanView) -> PlanReply<'_> {
    let mut reply = PlanReply::new(view, &HostWords);
    if let Some(proof) = &mut reply.proof {
        Cutter { percent: 35, cut: BTreeSet::new() }.proof(proof);
    }
    reply
}

pub fn curation(view: &CurationView) -> CurationReply<'_> {
    let mut reply = CurationReply::new(view);
    reply.message = text::head(&reply.message, 4000);
    reply
}

pub fn error(error: &Error, secrets: &Secrets) -> ErrorReply {
    let mut reply = ErrorReply::new(error, &HostWords);
    // With no control characters, JSON at most doubles a text, so these fit.
    for (text, room) in [(&mut reply.error.message, 3500), (&mut reply.error.hint, 1500)] {
        let plain =
            text.replace(|character: char| character.is_control() && character != '\n', " ");
        *text = text::head(&secrets.redact(plain), room);
    }
    reply
}

#[derive(Serialize)]
pub struct Fitted<T> {
    #[serde(flatten)]
    reply: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<Truncated>,
}

#[derive(Serialize)]
struct Truncated {
    fields: BTreeSet<&'static str>,
    hint: &'static str,
}

fn fits(reply: &impl Serialize) -> bool {
    size(reply) < REPLY_LIMIT
}

fn size(reply: &impl Serialize) -> usize {
    serde_json::to_vec(reply).map_or(usize::MAX, |json| json.len())
}

fn fit<T: Clone + Serialize>(
    whole: &T,
    hint: &'static str,
    cut: fn(&mut Cutter, &mut T),
) -> Fitted<T> {
    let cut_to = |percent| {
        let (mut cutter, mut reply) = (Cutter { percent, cut: BTreeSet::new() }, whole.clone());
        cut(&mut cutter, &mut reply);
        let truncated =
            if cutter.cut.is_empty() { None } else { Some(Truncated { fields: cutter.cut, hint }) };
        Fitted { reply, truncated }
    };
    SHARES.into_iter().map(cut_to).find(fits).unwrap_or_else(|| cut_to(0))
}

/// Cuts texts and lists to a share of their usual room, and notes which fields lost something.
struct Cutter {
    percent: usize,
    cut: BTreeSet<&'static str>,
}

impl Cutter {
    fn task(&mut self, task: &mut TaskReply) {
        self.lines("acceptanceCriteria", &mut task.acceptance_criteria);
        if let Some(result) = &mut task.result {
            self.text("result", result, 3000);
        }
        if let Some(failure) = &mut task.failure {
            self.text("failure", &mut failure.message, 8000);
        }
        if let Some(changes) = &mut task.changes {
            self.list("changes", &mut changes.files, 40);
            self.lines("changes", &mut changes.written_by_checks);
            self.lines("changes", &mut changes.unrecorded);
        }
        if let Some(delivered) = &mut task.delivered {
            self.lines("delivered", &mut delivered.written);
            self.lines("delivered", &mut delivered.removed);
            self.lines("delivered", &mut delivered.left_out);
        }
        if let Some(error) = &mut task.delivery_error {
            self.text("deliveryError", &mut error.message, 3000);
        }
        self.checks(&mut task.checks);
        self.proof(&mut task.proof);
        if let Some(error) = &mut task.check_error {
            self.text("checkError", &mut error.message, 3000);
        }
        self.lines("protectedChanges", &mut task.protected_changes);
        let calls = task.tool_trace.len();
        task.tool_trace.drain(..calls - self.room("toolTrace", calls, 10));
        if let Some(review) = &mut task.review {
            self.review(review);
        }
        let sent = task.messages.len();
        task.messages.drain(..sent - self.room("messages", sent, 10));
        for message in &mut task.messages {
            self.text("messages", &mut message.text, 200);
        }
        self.findings(&mut task.findings);
        self.lines("droppedChecks", &mut task.dropped_checks);
        for warning in &mut task.warnings {
            self.text("warnings", &mut warning.message, 2000);
        }
    }

    fn run(&mut self, run: &mut RunReply) {
        for conflicts in run.steps.iter_mut().filter_map(|step| step.conflicts.as_mut()) {
            self.text("steps", conflicts, 200);
        }
        if let Some(failure) = &mut run.failure {
            self.text("failure", &mut failure.message, 3000);
        }
        self.checks(&mut run.checks);
        for step in &mut run.steps {
            self.doubts(&mut step.doubts, 200);
            self.list("steps", &mut step.warnings, 10);
            for warning in &mut step.warnings {
                self.text("steps", &mut warning.message, 300);
            }
            // Half an instruction is of no use, and the step's task has the whole.
            step.next.take_if(|next| self.room("steps", next.len(), 600) < next.len());
        }
        self.list("overrides", &mut run.overrides, 20);
        for given in &mut run.overrides {
            self.text("overrides", &mut given.reason, 300);
        }
        if let Some(error) = &mut run.pr_error {
            self.text("pr_error", &mut error.message, 3000);
        }
        if let Some(proof) = &mut run.proof {
            self.proof(proof);
        }
    }

    fn proof(&mut self, proof: &mut ProofReply) {
        self.doubts(&mut proof.doubts, 600);
        let Some(tests) = &mut proof.tests else { return };
        for (list, names) in &mut tests.lists {
            let count = names.len();
            self.list("tests", names, 10);
            if names.len() < count {
                *tests.omitted.entry(*list).or_default() += count - names.len();
            }
            for name in names {
                self.text("tests", name, 600);
            }
        }
        self.lines("tests", &mut tests.notes);
    }

    fn doubts(&mut self, doubts: &mut Vec<Doubt>, usual: usize) {
        self.list("doubts", doubts, 20);
        for doubt in doubts {
            self.text("doubts", &mut doubt.message, usual);
        }
    }

    fn review(&mut self, review: &mut ReviewReply) {
        self.lines("review", &mut review.evidence);
        self.lines("review", &mut review.edited_since_run);
        if let Some(feedback) = &mut review.feedback {
            self.text("review", feedback, 1500);
        }
        if let Some(reason) = &mut review.override_reason {
            self.text("review", reason, 1000);
        }
    }

    /// The open ones go first if some must go.
    fn findings(&mut self, findings: &mut Vec<FindingReply>) {
        if self.room("findings", findings.len(), 100) < findings.len() {
            findings.sort_by_key(|finding| !finding.status.is_open());
        }
        self.list("findings", findings, 100);
        for FindingReply { text, path, check, .. } in findings {
            for part in [text].into_iter().chain(path).chain(check) {
                self.text("findings", part, 600);
            }
        }
    }

    /// Failures go first if some checks must go, and keep far more of their output.
    fn checks(&mut self, checks: &mut Vec<CheckReply>) {
        if self.room("checks", checks.len(), 50) < checks.len() {
            checks.sort_by_key(|check| check.passed);
        }
        self.list("checks", checks, 50);
        for check in checks {
            self.text("checks", &mut check.command, 1000);
            let usual = if check.passed { 100 } else { 2000 };
            let room = self.room("checks", check.output_tail.len(), usual);
            check.output_tail = text::tail(&check.output_tail, room);
        }
    }

    fn lines(&mut self, field: &'static str, lines: &mut Vec<String>) {
        self.list(field, lines, 40);
        for line in lines {
            self.text(field, line, 600);
        }
    }

    fn list<T>(&mut self, field: &'static str, items: &mut Vec<T>, usual: usize) {
        items.truncate(self.room(field, items.len(), usual));
    }

    fn text(&mut self, field: &'static str, text: &mut String, usual: usize) {
        *text = text::head(text, self.room(field, text.len(), usual));
    }

    fn room(&mut self, field: &'static str, len: usize, usual: usize) -> usize {
        let room = usual * self.percent / 100;
        if len > room {
            self.cut.insert(field);
        }
        room.min(len)
    }
}
