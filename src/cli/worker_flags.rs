//! The flags of every command that runs a worker.

#[derive(clap::Args)]
pub struct WorkerFlags {
    #[arg(long, help = "The worker CLI", value_parser = crate::worker::NAMES.to_vec())]
    pub worker: Option<String>,
    /// The worker's model
    #[arg(long)]
    pub model: Option<String>,
    /// Time allowed for each run of the worker
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<u32>,
    /// Turns allowed for each run of the worker
    #[arg(long, value_name = "N")]
    pub max_turns: Option<u32>,
    /// Rounds allowed in all, the first included [default: 3]
    #[arg(long, value_name = "N")]
    pub max_review_rounds: Option<u32>,
}
