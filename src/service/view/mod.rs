//! What the operations answer with. A view is whole, and worded for no caller in particular.
//! Making one reads the state directory and git, and never the network.

mod inbox;
mod next;
mod plan;
mod run;
mod step;
mod task;

pub use inbox::{Inbox, WaitingRun, WaitingTask};
pub use next::NextAction;
pub use plan::{ContextView, CurationView, JudgeView, PlanSummary, PlanView};
pub use run::{BranchFate, RunFailure, RunStatus, RunView};
pub use step::{StepStatus, StepView};
pub use task::{
    DeliveryView, Inspection, Part, ServerInfo, StatusView, SteerView, TaskList, TaskRecord,
    TaskView,
};
