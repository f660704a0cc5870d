//! End-to-end tests: the real binary, both processes, real sockets and real files. One binary, to keep builds quick.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod accounts;
mod architecture;
mod audit;
mod browser;
mod clients;
mod compatibility;
mod deployments;
mod doctor;
mod durability;
mod editing;
mod fetch;
mod files;
mod graph;
mod http;
mod launcher;
mod moves;
mod oauth;
mod policy;
mod protocol;
mod providers;
mod reading;
mod search;
mod services;
mod shim;
mod support;
mod tools;
mod uploads;
mod watching;
