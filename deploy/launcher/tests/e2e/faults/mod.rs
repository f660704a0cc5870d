//! What the machine can do to a server: system calls that fail or kill it, disks that fill up, and a wrong clock.
#![cfg(target_os = "linux")]

mod injected;
mod machine;
