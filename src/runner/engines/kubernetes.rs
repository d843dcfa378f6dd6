//! kubectl.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{BRIEFLY, Engines, Wait, manifest};
use crate::{
    config::Cluster,
    domain::placement::{Address, Placement},
    error::{Code, Error, Result},
    json::{items, string},
    text,
};

/// No wait mends these.
const HOPELESS: &[&str] = &["InvalidImageName", "ErrImageNeverPull"];
/// The cluster goes on trying after these, and a registry may only have been down for a moment.
const SETBACKS: &[&str] = &["ErrImagePull", "ImagePullBackOff", "CreateContainerConfigError"];

impl Engines<'_> {
    /// It names the context, since the current one may be another by the time the pod is removed.
    pub(super) fn cluster_address(&self, cluster: &Cluster) -> Result<Address> {
        let mut command = self.program("kubectl")?;
        command.args(["config", "current-context"]);
        // Inside a cluster there is none.
        let current = || self.run(command, &[], BRIEFLY, "read the context").ok();
        let namespace = match &cluster.namespace {
            Some(namespace) => Some(namespace.clone()),
            None => self.template(cluster)?["metadata"]["namespace"].as_str().map(String::from),
        };
        Ok(Address::Pod { context: cluster.context.clone().or_else(current), namespace })
    }

    pub(super) fn create_pod(
        &self,
        placement: &Placement,
        cluster: &Cluster,
        idle: Duration,
        wait: Wait,
    ) -> Result<()> {
        let pod = manifest::pod(self.template(cluster)?, placement, &cluster.image, idle);
        let mut command = self.command(&placement.address)?;
        command.args(["create", "--filename=-"]);
        self.run(command, pod.to_string().as_bytes(), BRIEFLY, "create a pod")?;
        self.wait_for_pod(placement, wait)
    }

    fn wait_for_pod(&self, placement: &Placement, wait: Wait) -> Result<()> {
        let (began, pod_name) = (Instant::now(), placement.describe());
        let failed = |problem: String| {
            let hint = "Mend the runner's `image` or `pod_template`, or make room in the cluster. \
                        The image needs workbuddy-mcp on its PATH.";
            Err(Code::Unavailable.error(format!("{pod_name} {problem}"), hint))
        };
        loop {
            let reason = match stage_of(&self.pod(placement)?) {
                Stage::Running => return Ok(()),
                Stage::Gone(fate) => return failed(fate),
                Stage::Pending(reason) => reason,
            };
            let is_among = |reasons: &[&str]| reasons.iter().any(|it| reason.starts_with(it));
            if is_among(HOPELESS) || (is_among(SETBACKS) && !wait.outlasts_setbacks) {
                return failed(format!("cannot start: {reason}"));
            }
            let waited = began.elapsed();
            if waited > wait.patience {
                return failed(format!("was still pending after {} s: {reason}", waited.as_secs()));
            }
            (wait.show)(format!("{pod_name} is pending: {reason}"));
            let pause = (waited / 5).clamp(Duration::from_millis(300), Duration::from_secs(5));
            if !self.stop.sleep(pause) {
                return failed("was not waited for".into());
            }
        }
    }

    pub(super) fn fate_of_pod(&self, placement: &Placement) -> Result<Option<String>> {
        Ok(match stage_of(&self.pod(placement)?) {
            Stage::Running => None,
            Stage::Pending(reason) => Some(format!("is not running: {reason}")),
            Stage::Gone(fate) => Some(fate),
        })
    }

    pub(super) fn remove_pod(&self, placement: &Placement) -> Result<()> {
        let mut command = self.command(&placement.address)?;
        command.args(["delete", "pod", &placement.name(), "--ignore-not-found", "--wait=false"]);
        self.run(command, &[], BRIEFLY, &format!("delete {}", placement.describe())).map(drop)
    }

    /// Null if there is none.
    fn pod(&self, placement: &Placement) -> Result<Value> {
        let mut command = self.command(&placement.address)?;
        command.args(["get", "pod", &placement.name(), "--ignore-not-found", "--output=json"]);
        let json =
            self.run(command, &[], BRIEFLY, &format!("look for {}", placement.describe()))?;
        if json.is_empty() { Ok(Value::Null) } else { Ok(serde_json::from_str(&json)?) }
    }

    fn template(&self, cluster: &Cluster) -> Result<Value> {
        cluster.pod_template.as_deref().map_or(Ok(json!({})), |path| self.read_template(path))
    }

    /// kubectl reads the YAML, and asks no cluster for that.
    fn read_template(&self, path: &Path) -> Result<Value> {
        let hint = "Make `pod_template` a file with one Pod in YAML or JSON, which begins with \
                    `apiVersion: v1` and `kind: Pod`.";
        let content = text::file::read(path, 1 << 20)?;
        let mut command = self.program("kubectl")?;
        command.args(["patch", "--local", "--filename=-", "--type=merge", "--patch={}"]);
        command.arg("--output=json");
        let doing = format!("read {}", path.display());
        let json = self.run(command, content.as_bytes(), BRIEFLY, &doing);
        let template = serde_json::from_str(&json.map_err(|error| error.with_hint(hint))?);
        match template {
            Ok(template) if manifest::is_pod(&template) => Ok(template),
            _ => Err(Error::invalid(format!("{} is not one Pod", path.display()), hint)),
        }
    }
}

#[derive(Debug, PartialEq)]
enum Stage {
    /// With the cluster's reason.
    Pending(String),
    Running,
    /// What became of it, as the end of a sentence.
    Gone(String),
}

fn stage_of(pod: &Value) -> Stage {
    let status = &pod["status"];
    let condition = |kind: &str, value: &str| {
        items(&status["conditions"]).find(|it| it["type"] == kind && it["status"] == value)
    };
    let ours = &pod["spec"]["containers"][0]["name"];
    let container = items(&status["containerStatuses"]).find(|it| it["name"] == *ours);
    let state = container.map_or(&Value::Null, |container| &container["state"]);

    if let Some(disruption) = condition("DisruptionTarget", "True") {
        return Stage::Gone(format!("was evicted: {}", reason_of(disruption)));
    }
    if pod.is_null() || !pod["metadata"]["deletionTimestamp"].is_null() {
        return Stage::Gone("was deleted".into());
    }
    if status["phase"] == "Failed" && status["reason"].is_string() {
        return Stage::Gone(format!("has failed: {}", reason_of(status)));
    }
    if state["terminated"].is_object() {
        return Stage::Gone(format!("has ended: {}", reason_of(&state["terminated"])));
    }
    if status["phase"] == "Failed" {
        return Stage::Gone("has failed before its container started".into());
    }
    if state["running"].is_object() {
        return Stage::Running;
    }
    let of_start = items(&status["initContainerStatuses"]).map(|it| &it["state"]["waiting"]);
    let mut causes = condition("PodScheduled", "False").into_iter().chain(of_start);
    let cause = causes.find(|cause| cause.is_object()).unwrap_or(&state["waiting"]);
    Stage::Pending(if cause.is_object() { reason_of(cause) } else { "not started yet".into() })
}

fn reason_of(cause: &Value) -> String {
    let both = format!("{}: {}", string(&cause["reason"]), string(&cause["message"]));
    text::one_line(both.trim_matches([':', ' ']), 600)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_stage_gives_the_clusters_reason() {
        let pod = |status| json!({"spec": {"containers": [{"name": "ours"}]}, "status": status});
        let ours = |state| {
            let sidecar = json!({"name": "proxy", "state": {"running": {}}});
            pod(json!({"containerStatuses": [sidecar, {"name": "ours", "state": state}]}))
        };
        let (pending, gone) =
            (|it: &str| Stage::Pending(it.into()), |it: &str| Stage::Gone(it.into()));
        let waiting = json!({"waiting": {"reason": "ErrImagePull", "message": "no\nsuch"}});
        let of_node = json!({"phase": "Failed", "reason": "Evicted", "message": "low on memory"});
        for (pod, expected) in [
            (Value::Null, gone("was deleted")),
            (pod(json!({})), pending("not started yet")),
            (ours(waiting.clone()), pending("ErrImagePull: no such")),
            (
                pod(json!({"initContainerStatuses": [{"state": waiting}]})),
                pending("ErrImagePull: no such"),
            ),
            (ours(json!({"running": {}})), Stage::Running),
            (ours(json!({"terminated": {"reason": "OOMKilled"}})), gone("has ended: OOMKilled")),
            (pod(of_node), gone("has failed: Evicted: low on memory")),
        ] {
            assert_eq!(stage_of(&pod), expected);
        }
    }
}
