//! Runs `graphify query`.

use std::env;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use vaultgate_proto::{Error, ErrorCode, MAX_LIST_CHARS, Result};
use vaultgate_runtime::confine::Confinement;

pub const GRAPH: &str = "graph.json";

const MAX_ANSWER_BYTES: usize = MAX_LIST_CHARS - 500;
const MAX_COMPLAINT_BYTES: usize = 2000;
const KILL_AFTER: Duration = Duration::from_secs(2);
/// An answer, an ambiguous question, and no match. All three have their text on standard output.
const ANSWERED: [i32; 3] = [0, 3, 4];

/// Where `pip install --user` puts it.
pub fn python_user_base() -> Option<PathBuf> {
    env::var_os("PYTHONUSERBASE").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local")))
}

/// `folder` holds the filtered graph. It is the program's home too, since any run may write skills there.
pub async fn graphify(confinement: Confinement, folder: &Path, question: &str) -> Result<String> {
    let user_base = python_user_base().map(PathBuf::into_os_string);
    // `--` would be taken for the question, so a space keeps one like `--dfs` from being a switch.
    let question = if question.starts_with('-') { format!(" {question}") } else { question.to_owned() };
    let mut command = Command::new("graphify");
    command
        .args(["query", &question, "--graph", GRAPH])
        .current_dir(folder)
        .env_clear()
        .envs(
            [("PATH", env::var_os("PATH")), ("PYTHONUSERBASE", user_base)]
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?))),
        )
        .envs([("GRAPHIFY_NO_AUTO_REFRESH", "1"), ("GRAPHIFY_QUERY_LOG_DISABLE", "1"), ("PYTHONUTF8", "1")])
        .env("HOME", folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    // A child inherits the rules of the thread that starts it, and a thread never gets its freedom back.
    let (confinement, runtime) = (confinement.owning([folder]), Handle::current());
    let spawn = move || {
        let _entered = runtime.enter();
        confinement.restrict_thread().map_err(io::Error::other).and_then(|_| command.spawn())
    };
    let spawned = std::thread::Builder::new()
        .spawn(spawn)
        .and_then(|thread| thread.join().unwrap_or(Err(ErrorKind::Other.into())));
    let mut child = spawned.map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::new(ErrorCode::Unavailable, "graphify command not found on PATH"),
        _ => Error::internal(format!("cannot run graphify: {error}. If it was just installed, restart vaultgate")),
    })?;

    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let mut running = Running(Some(child));
    let outputs = tokio::try_join!(start_of(stdout, MAX_ANSWER_BYTES), start_of(stderr, MAX_COMPLAINT_BYTES));
    let (answer, complaint) = outputs.map_err(Error::internal)?;
    match running.wait().await.map_err(Error::internal)? {
        Some(code) if ANSWERED.contains(&code) => Ok(answer),
        code => {
            let code = code.map_or("none (it was killed)".into(), |code| code.to_string());
            Err(Error::new(ErrorCode::Internal, format!("graphify query exited with code {code}: {complaint}")))
        }
    }
}

/// Reads to the end, so that the program never waits for us, but keeps only `limit` bytes.
async fn start_of(output: Option<impl AsyncRead + Unpin>, limit: usize) -> io::Result<String> {
    let (mut start, mut output) = (Vec::new(), output.ok_or(ErrorKind::BrokenPipe)?);
    (&mut output).take(limit as u64).read_to_end(&mut start).await?;
    let is_cut = tokio::io::copy(&mut output, &mut tokio::io::sink()).await? > 0;
    Ok(String::from_utf8_lossy(&start).trim().to_owned()
        + if is_cut { "\n(Cut short: ask a narrower question)" } else { "" })
}

/// Ends the program and its children if the call times out or its caller leaves.
struct Running(Option<Child>);

impl Running {
    async fn wait(&mut self) -> io::Result<Option<i32>> {
        Ok(self.0.as_mut().ok_or(ErrorKind::NotFound)?.wait().await?.code())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(mut child) = self.0.take() else { return };
        // It has no id once it has been waited for. Until then, the id cannot pass to another process.
        let Some(group) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else { return };
        let _ = kill_process_group(group, Signal::TERM);
        tokio::spawn(async move {
            tokio::time::sleep(KILL_AFTER).await;
            let _ = kill_process_group(group, Signal::KILL);
            child.wait().await
        });
    }
}
