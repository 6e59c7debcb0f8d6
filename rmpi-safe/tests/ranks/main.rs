//! Tests that run on real processes, in one binary so that they link quickly.

mod callbacks;
mod collectives;
mod communicators;
mod datatype;
mod engine;
mod environment;
mod failure;
mod files;
mod footprint;
mod handlers;
mod hints;
mod intercommunicators;
mod keys;
mod leaks;
mod messages;
mod operation;
mod rsmpi;
mod shared_heap;
mod topologies;
mod typed_attributes;
mod window_keys;
mod windows;
