//! Prints how to connect common clients.

use std::io::{Write, stdout};

use anyhow::Result;
use serde_json::json;
use vaultgate_runtime::config::Config;

/// Straight to standard output, since the token must stay out of the log file.
pub fn print(config: &Config, is_demo: bool) -> Result<()> {
    let url = config.gateway.endpoint();
    let token = crate::shim::token(config)?;

    let mut claude = format!("claude mcp add --transport http vaultgate {}", shell_word(&url));
    let (mut code, mut cursor) = (json!({"name": "vaultgate", "type": "http", "url": url}), json!({"url": url}));
    if let Some(token) = &token {
        claude += &format!(" --header {}", shell_word(&format!("Authorization: Bearer {token}")));
        code["headers"] = json!({"Authorization": format!("Bearer {token}")});
        cursor["headers"] = code["headers"].clone();
    }
    let (code, cursor) = (shell_word(&code.to_string()), json!({"mcpServers": {"vaultgate": cursor}}));
    let mut stdio = json!({"command": std::env::current_exe()?.to_string_lossy(), "args": ["shim"]});
    if is_demo {
        // Left to itself, the shim might find a real vault.
        stdio["env"] = json!({"MCP_URL": url, "MCP_TOKEN": token.unwrap_or_default()});
    }
    let stdio = json!({"mcpServers": {"vaultgate": stdio}});
    let access = if config.read_only { " (read-only)" } else { "" };
    let hosted = match config.gateway.auth.has_sign_in() {
        true => format!("Claude on the web or a phone, or ChatGPT: add a custom connector with this URL\n  {url}\n\n"),
        false => String::new(),
    };
    let _ = writeln!(
        stdout(),
        "vaultgate is ready at {url}{access}\n\n{hosted}\
         Claude Code:\n  {claude}\n\n\
         VS Code:\n  code --add-mcp {code}\n\n\
         Cursor, in ~/.cursor/mcp.json:\n  {cursor}\n\n\
         Claude Desktop, or any client that starts a command:\n  {stdio}\n\n\
         Press Ctrl-C to stop.\n"
    );
    Ok(())
}

fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
