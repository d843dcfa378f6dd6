//! The flags of every command that runs a worker.

#[derive(clap::Args)]
pub struct WorkerFlags {
    /// The worker CLI: workbuddy, claude, codex, gemini, qwen, opencode, kimi or one of your own
    #[arg(long)]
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
    /// Stop once all rounds or steps together have used more tokens than this
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u32>,
    /// Stop once they have cost more than this
    #[arg(long, value_name = "USD", value_parser = finite)]
    pub max_cost_usd: Option<f64>,
    /// Time allowed for waiting on a spent quota or a rate limit [default: 0]
    #[arg(long, value_name = "SECONDS")]
    pub wait_for_quota: Option<u32>,
}

/// JSON has no `nan` or `inf`, so such a cap would reach the request as none.
fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|amount: &f64| amount.is_finite()).ok_or("give an amount such as 2.50")
}
