//! What the operations answer with. A view is whole, and worded for no caller in particular.
//! Making one reads the state directory and git, and never the network.

mod chain;
mod diff;
mod inbox;
mod next;
mod overview;
mod plan;
mod run;
mod step;
mod task;
mod usage;

pub use chain::{ChainView, Round, Shown};
pub use diff::{DiffFile, DiffView, FileContents, FileVersion};
pub use inbox::{Inbox, WaitingRun, WaitingTask};
pub(super) use next::scope_of_review;
pub use next::{NextAction, Stopped};
pub use overview::{Overview, Project, UnderWay};
pub use plan::{ContextView, CurationView, JudgeView, PlanRecord, PlanSummary, PlanView};
pub use run::{BranchFate, RunFailure, RunStatus, RunView};
pub use step::{StepStatus, StepView};
pub use task::{
    DeliveryView, Inspection, Part, ServerInfo, StatusView, SteerView, TaskList, TaskRecord,
    TaskView,
};
pub use usage::{DailyUsage, UsageView};
