//! Whole jobs, seen from outside: what they print, their status, and that nothing is left of them.

mod command_line;
mod connecting;
mod deaths;
mod finalizing;
mod isolation;
mod joining;
mod output;
mod resources;
mod self_launch;
mod sessions;
mod spawning;
mod subject;
mod tools;
