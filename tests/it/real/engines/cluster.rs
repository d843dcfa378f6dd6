//! What is particular to Kubernetes.

use super::*;
use crate::runs::{plan_of, run, step};

fn with_template(world: &World, container: &str) {
    let template = format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{labels: {{team: shop}}}}\n\
         spec: {{hostNetwork: true, containers: [{container}]}}\n"
    );
    world.write("../pod 模板.yaml", template);
}

#[test]
#[ignore = "needs the real engines"]
fn eight_steps_run_side_by_side_and_reach_their_branch() {
    // Each waits until all eight have knocked, so they can only finish side by side.
    let door = Mock::start({
        let mut knocked = std::collections::HashSet::new();
        move |request| {
            knocked.insert(request.path.clone());
            http::Reply::json(if knocked.len() == 8 { 200 } else { 503 }, json!({}))
        }
    });
    let (world, _) = on(Engine::Kubernetes, json!({}), move |request: &Value| {
        let last = request["messages"].as_array().unwrap().last().unwrap().to_string();
        let Some(id) = (1..=8).find(|id| last.contains(&format!("make s{id}"))) else {
            return say("done");
        };
        let knock = format!("import urllib.request as r; r.urlopen(\"{}/{id}\")", door.url);
        bash(&format!("until python3 -c '{knock}'; do sleep 2; done; echo made > s{id}"))
    });
    let steps = (1..=8).map(|id| step(&format!("s{id}"), &format!("test -s s{id}"), &[]));
    let mut server = world.serve();
    server.planned(json!({"plan": plan_of(steps.collect())}));
    let mut ended = run(&mut server, json!({}));
    for _ in 0..3 {
        ended = run(&mut server, json!({"action": "status"}));
    }
    assert_eq!(ended["status"], "succeeded", "{ended:#}");
    assert_eq!(world.sh("git diff --name-only main workbuddy/wp-1 | wc -l").trim(), "8");
    assert_eq!(world.count("SELECT count(*) FROM placements"), 0);
    for task in column(&ended["steps"], "task_id").as_array().unwrap() {
        let pods = format!("kubectl get pods -o name -l workbuddy-mcp/task={}", text(task));
        until("its pod to go", || world.sh(&pods).is_empty().then_some(()));
    }
}

#[test]
#[ignore = "needs the real engines"]
fn a_deleted_pod_is_replaced() {
    outlives_its_place(Engine::Kubernetes, "kubectl delete pod $place --wait=false", "was deleted");
}

#[test]
#[ignore = "needs the real engines"]
fn an_evicted_pod_is_replaced() {
    let evict = r#"printf '{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"%s"}}' \
        $place | kubectl create --raw /api/v1/namespaces/default/pods/$place/eviction -f -"#;
    outlives_its_place(Engine::Kubernetes, evict, "was evicted");
}

#[test]
#[ignore = "needs the real engines"]
fn a_pod_takes_its_requests_and_secrets_from_the_template_and_ends_at_its_deadline() {
    let (world, _) = on(Engine::Kubernetes, json!({"idle_seconds": 20}), vec![say("done")]);
    world.sh("kubectl create secret generic shop --from-literal=DB_PASSWORD=from-the-cluster");
    let resources = "resources: {requests: {cpu: 10m}, limits: {memory: 4Gi}}";
    with_template(
        &world,
        &format!("{{name: dev, {resources}, envFrom: [{{secretRef: {{name: shop}}}}]}}"),
    );
    let task = world.serve().run(json!({"checks": "echo $DB_PASSWORD ${#DB_PASSWORD}"}));
    assert_eq!(task["checks"][0]["outputTail"], "[redacted] 16");
    let label = format!("workbuddy-mcp/task: {}", text(&task["taskId"]));
    let expected = ["managed-by: workbuddy-mcp", &label, "team: shop", "cpu: 10m", "memory: 4Gi"];
    assert_says(&Engine::Kubernetes.describe(&world, &task), &expected);

    until("the deadline", || {
        Engine::Kubernetes.describe(&world, &task).contains("phase: Succeeded").then_some(())
    });
    world.says(&["gc", "--yes"]);
    Engine::Kubernetes.until_removed(&world, &task);
}

#[test]
#[ignore = "needs the real engines"]
fn a_pending_pod_shows_the_clusters_reason_and_goes_with_a_cancel() {
    let (world, _) = on(Engine::Kubernetes, json!({}), vec![say("unused")]);
    with_template(&world, "{resources: {requests: {cpu: 900}}}");
    let mut server = world.serve();
    let task = server.begin(json!({}));
    until("the reason", || {
        server.status(&task)["runner"].to_string().contains("Insufficient cpu").then_some(())
    });
    server.on("cancel", &task, json!({})).unwrap();
    assert_eq!(server.wait(&task)["status"], "cancelled");
    let pods = format!("kubectl get pods -o name -l workbuddy-mcp/task={}", text(&task["taskId"]));
    until("its pod to go", || world.sh(&pods).is_empty().then_some(()));

    let late = server.run(json!({"timeoutSeconds": 10}));
    assert_says(&late["failure"], &["still pending", "Insufficient cpu"]);
    world.write("../pod 模板.yaml", "apiVersion: v1\nkind: Service\n");
    assert_says(&server.run(json!({}))["failure"], &["is not one Pod"]);
}
