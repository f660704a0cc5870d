//! A running `vaultgate`, and what it prints.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::PATIENCE;

pub struct Process {
    child: Child,
    /// Both output streams, and whether they have ended.
    output: Arc<(Mutex<(String, bool)>, Condvar)>,
    reader: Option<JoinHandle<()>>,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let (pipe, writer) = std::io::pipe().unwrap();
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer).process_group(0);
        let child = command.spawn().unwrap();
        let output = Arc::new((Mutex::new((String::new(), false)), Condvar::new()));
        let shared = output.clone();
        let reader = std::thread::spawn(move || {
            for line in BufReader::new(pipe).lines() {
                shared.0.lock().unwrap().0 += &(line.unwrap() + "\n");
                shared.1.notify_all();
            }
            shared.0.lock().unwrap().1 = true;
            shared.1.notify_all();
        });
        Self { child, output, reader: Some(reader) }
    }

    pub fn output(&self) -> String {
        self.output.0.lock().unwrap().0.clone()
    }

    pub fn has_ended(&self) -> bool {
        self.output.0.lock().unwrap().1
    }

    /// Waits for a line that holds `text`.
    #[track_caller]
    pub fn line_with(&self, text: &str) -> String {
        let waiting = |(output, ended): &mut (String, bool)| !*ended && !output.contains(text);
        drop(self.output.1.wait_timeout_while(self.output.0.lock().unwrap(), PATIENCE, waiting));
        let output = self.output();
        output
            .lines()
            .find(|line| line.contains(text))
            .unwrap_or_else(|| panic!("no {text:?} in:\n{output}"))
            .to_owned()
    }

    /// The process id of one of `up`'s services.
    pub fn child(&self, service: &str) -> i32 {
        self.line_with(&format!("`vaultgate {service}` runs as process")).rsplit(' ').next().unwrap().parse().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn signal_all(&self, signal: Signal) {
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// Waits until it and all its children have ended, as the end of their shared output shows.
    pub fn wait(&mut self) -> ExitStatus {
        self.reader.take().map(JoinHandle::join).transpose().unwrap();
        self.child.wait().unwrap()
    }

    pub fn kill_all(&mut self) {
        if self.reader.is_some() {
            self.signal_all(Signal::KILL);
            self.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_all();
    }
}
