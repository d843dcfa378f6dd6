//! The server's flags, which are Yellhorn's. Each stands for a variable.

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Server options")]
pub struct Flags {
    /// The project that planning works on [env: REPO_PATH]
    #[arg(long, value_name = "DIR")]
    repo_path: Option<String>,
    /// The planning model [env: WB_PLAN_MODEL]
    #[arg(long)]
    model: Option<String>,
    /// Never let the planning model search the web
    #[arg(long)]
    no_search_grounding: bool,
    /// minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    reasoning_effort: Option<String>,
    // Yellhorn accepts these three and does nothing with them.
    #[arg(long, hide = true)]
    codebase_reasoning: Option<String>,
    #[arg(long, hide = true)]
    host: Option<String>,
    #[arg(long, hide = true)]
    port: Option<String>,
}

impl Flags {
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let given = [
            ("REPO_PATH", self.repo_path.clone()),
            ("WB_PLAN_MODEL", self.model.clone()),
            ("YELLHORN_MCP_MODEL", self.model.clone()),
            ("YELLHORN_MCP_SEARCH", self.no_search_grounding.then(|| "off".into())),
            ("YELLHORN_MCP_REASONING_EFFORT", self.reasoning_effort.clone()),
            (
                "YELLHORN_MCP_REASONING",
                self.codebase_reasoning
                    .clone()
                    .or(self.host.clone())
                    .or(self.port.clone())
                    .map(|_| "full".into()),
            ),
        ];
        given.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
