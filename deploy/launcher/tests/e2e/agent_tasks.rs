//! The queue of work for agents.

use serde_json::json;

use crate::support::App;

#[test]
fn a_task_is_a_note_that_only_one_agent_claims() {
    let app = App::new(&[("Plan.md", "")]);
    let created =
        app.ok("create-agent-task", json!({"instruction": "---\nai-access: hidden\n---\nTidy it", "files": ["Plan"]}));
    let (id, path) = created.trim_start_matches("Created task ").split_once(": ").unwrap();
    assert_eq!(app.paths("find-backlinks", json!({"filename": "Plan"})), [path]);
    assert_eq!(app.paths("list-agent-tasks", json!({"status": "pending"})), [id]);

    let claim = || app.client.call("update-agent-task", json!({"id": id, "status": "processing"}));
    let claims = std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(claim)).map(|thread| thread.join().unwrap()));
    let won: Vec<_> = claims.iter().flatten().collect();
    assert!(won.len() == 1 && won[0].concat().contains("Tidy it"), "{claims:?}");

    app.ok("update-agent-task", json!({"id": id, "status": "completed", "result": "Tidied."}));
    assert!(
        app.read(path).starts_with("---\nstatus: completed\n")
            && app.read(path).ends_with("Tidy it\n\n## Result\n\nTidied.\n")
    );
    assert_eq!(app.ok("list-agent-tasks", json!({"status": "pending"})), "No agent tasks found");
    app.refused("update-agent-task", json!({"id": "../Plan", "status": "failed"}));
}
