//! Reduction operators.
//!
//! An [`Operator`] is predefined (an [`Op`]) or a user's function. Bound to a datatype it is a `Reducer`,
//! which collectives run on packed bytes. One-sided accumulates use [`Op::kernel`] and [`Op::apply_bytes`].

mod arithmetic;
mod kernel;
mod operator;
mod pair;
mod predefined;
mod reducer;
#[cfg(test)]
mod tests;
mod user;

pub use kernel::AccumulateKernel;
pub use operator::Operator;
pub use pair::value_index;
pub use predefined::Op;
pub(crate) use reducer::Reducer;
