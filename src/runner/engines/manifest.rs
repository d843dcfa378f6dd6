//! A pod of ours: the user's template, with what we need written over it.

use std::time::Duration;

use serde_json::{Value, json};

use super::{PROGRAM, hold, labels};
use crate::domain::placement::Placement;

/// Whether it has the shape that [`pod`] relies on.
pub(super) fn is_pod(template: &Value) -> bool {
    let is_table =
        |pointer| template.pointer(pointer).is_none_or(|it| it.is_object() || it.is_null());
    let containers = &template["spec"]["containers"];
    template["kind"] == "Pod"
        && ["/metadata", "/metadata/labels", "/metadata/annotations", "/spec"]
            .into_iter()
            .all(is_table)
        && (containers.is_null()
            || containers.as_array().is_some_and(|it| it.iter().all(Value::is_object)))
}

/// The template's first container becomes ours.
pub(super) fn pod(mut pod: Value, placement: &Placement, image: &str, idle: Duration) -> Value {
    (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
    let spec = &mut pod["spec"];
    // A container that started again would have lost the worktree and the session.
    spec["restartPolicy"] = "Never".into();
    // Neither the worker nor the checks need to reach the cluster itself.
    set_unless_given(&mut spec["automountServiceAccountToken"], false);
    set_unless_given(&mut spec["enableServiceLinks"], false);
    if spec["containers"][0].is_null() {
        spec["containers"] = json!([{}]);
    }
    let container = &mut spec["containers"][0];
    set_unless_given(&mut container["name"], "runner");
    container["image"] = image.into();
    (container["command"], container["args"]) = (json!([PROGRAM]), json!(hold(idle)));
    let name = container["name"].clone();

    let metadata = &mut pod["metadata"];
    metadata["name"] = placement.name().into();
    // The command line names it.
    metadata["namespace"] = Value::Null;
    metadata["annotations"]["kubectl.kubernetes.io/default-container"] = name;
    for (label, value) in labels(placement) {
        metadata["labels"][label] = value.into();
    }
    pod
}

fn set_unless_given(field: &mut Value, usual: impl Into<Value>) {
    if field.is_null() {
        *field = usual.into();
    }
}
