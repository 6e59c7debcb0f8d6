//! Tests that run on real processes, in one binary so that they link quickly.

mod datatype;
mod environment;
mod operation;
