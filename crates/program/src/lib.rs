//! The step language: one description of a piece of tensor work that serves every backend and
//! the oracle. This crate does no IO.

mod autograd;
mod builder;
mod call;
mod check;
mod dice;
mod digest;
mod dtype;
mod float;
mod form;
mod input;
mod layout;
mod lower;
mod op;
mod operator;
mod random;
mod step;
mod streams;
mod tensor;

pub use builder::Builder;
pub use call::Call;
pub use check::{Estimate, ProgramError};
pub use dice::Dice;
pub use digest::digest;
pub use dtype::DType;
pub use form::Form;
pub use input::{Fill, Given, Input, Special};
pub use layout::{Layout, View, broadcast};
pub use op::{Op, Sliding, python_number};
pub use operator::{Argument, Derivative, Operator};
pub use random::{Draws, mix};
pub use step::{Mark, Program, Step};
pub use tensor::HostTensor;
