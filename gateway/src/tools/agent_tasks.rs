//! The tools by which one agent leaves work for another.

use super::render;
use super::tool::Effect::{Alters, Appends, Reads};
use super::tool::{Tool, rpc};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "create-agent-task",
            Appends,
            "Queue work for another agent, as a note.",
            rpc!(create_agent_task),
            |_, reply| render::change(format!("Created task {}: {}", reply.text(), reply.path), &reply),
        ),
        Tool::new("list-agent-tasks", Reads, "List the work queued for agents.", rpc!(list_agent_tasks), |_, reply| {
            render::table(&reply, "No agent tasks found")
        }),
        Tool::new(
            "update-agent-task",
            Alters,
            "Claim a task with `processing`, which only one agent can and which returns it; then finish it.",
            rpc!(update_agent_task),
            |request, reply| {
                let mut content = render::change(format!("Task {} is {}", request.id, request.status().name()), &reply);
                content.extend(reply.text.into_iter().flat_map(render::text));
                content
            },
        ),
    ]
}
