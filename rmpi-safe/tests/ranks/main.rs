//! Tests that run on real processes, in one binary so that they link quickly.

mod communicators;
mod datatype;
mod environment;
mod hints;
mod intercommunicators;
mod keys;
mod operation;
mod topologies;
mod typed_attributes;
