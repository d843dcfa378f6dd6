//! The server's flags, which are Yellhorn's. Each stands for a variable.
//!
//! Ours is set so that the flag beats it, and Yellhorn's so that the flag implies publishing.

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
        let mut variables = Vec::new();
        if let Some(path) = &self.repo_path {
            variables.push(("REPO_PATH", path.clone()));
        }
        if let Some(model) = &self.model {
            variables.push(("WB_PLAN_MODEL", model.clone()));
            variables.push(("YELLHORN_MCP_MODEL", model.clone()));
        }
        if self.no_search_grounding {
            variables.push(("WB_PLAN_SEARCH", "off".into()));
            variables.push(("YELLHORN_MCP_SEARCH", "off".into()));
        }
        if let Some(effort) = &self.reasoning_effort {
            variables.push(("WB_PLAN_EFFORT", effort.clone()));
            variables.push(("YELLHORN_MCP_REASONING_EFFORT", effort.clone()));
        }
        // These still mark a Yellhorn setup, which publishes by default.
        if self.codebase_reasoning.is_some() || self.host.is_some() || self.port.is_some() {
            variables.push(("YELLHORN_MCP_REASONING", "full".into()));
        }
        variables
    }
}
