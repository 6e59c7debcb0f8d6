//! Whole jobs, seen from outside: what they print, their status, and that nothing is left of them.

mod command_line;
mod connecting;
mod deadlocks;
mod deaths;
mod finalizing;
mod isolation;
mod joining;
mod leftovers;
mod output;
mod resources;
mod self_launch;
mod sessions;
mod slow_ranks;
mod spawning;
mod subject;
mod table;
mod tools;
