//! Makes both a call and its text of each entry in `ops.rs`, so that the two cannot differ.
//!
//! An entry is `PATTERN if GUARD, with PARAMETERS => CALL, needs CONDITION => "why";`, of which only the pattern
//! and the call have to be there. The guard may ask about the op and the count of `tensors`. The call and the
//! conditions may use the tensors `x`, `y`, `z` and `out`, and the parameters.

use candle_core::{DType, Tensor};
use faultline_program::Op;

pub struct Table {
    /// Takes the arguments and the tensor that is written.
    pub call: fn(&Op, &[&Tensor], &Tensor) -> Result<Tensor, Stopped>,
    /// Takes the count of tensors.
    pub text: fn(&Op, usize) -> Option<Text>,
}

pub enum Stopped {
    /// With the reason, if the entry gives one.
    Unsupported(Option<&'static str>),
    Failed(candle_core::Error),
}

impl From<candle_core::Error> for Stopped {
    fn from(error: candle_core::Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Text {
    pub call: &'static str,
    pub needs: &'static [&'static str],
    /// Each name with the Rust for its value.
    pub parameters: Vec<(&'static str, String)>,
}

/// A parameter as Rust.
pub trait Literal: std::fmt::Debug {
    fn literal(&self) -> String {
        format!("{self:?}")
    }
}

impl Literal for usize {}
impl Literal for i32 {}

impl Literal for f64 {
    fn literal(&self) -> String {
        format!("{self:?}").replace("inf", "f64::INFINITY").replace("NaN", "f64::NAN")
    }
}

impl<T: std::fmt::Debug> Literal for Vec<T> {
    fn literal(&self) -> String {
        format!("&{self:?}")
    }
}

impl Literal for DType {
    fn literal(&self) -> String {
        format!("DType::{self:?}")
    }
}

/// `code` on one line, with other text for some of its variables.
pub fn substituted(code: &str, values: &[(&str, String)]) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let code = code.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut text = String::new();
    for piece in code.split_inclusive(|c| !is_word(c)) {
        let (word, after) = piece.split_at(piece.trim_end_matches(|c| !is_word(c)).len());
        text += match values.iter().find(|(name, _)| *name == word && !text.ends_with(['.', ':'])) {
            // A method borrows by itself.
            Some((_, value)) if after == "." => value.trim_start_matches('&'),
            Some((_, value)) => value,
            None => word,
        };
        text += after;
    }
    text
}

macro_rules! table {
    (
        $table:ident($x:ident, $y:ident, $z:ident, $out:ident, $tensors:ident)
        $(
            $op:pat $(if $guard:expr)? $(, with $($name:ident $(= $value:expr)?),+)? => $call:expr
            $(, needs $need:expr $(=> $why:literal)?)*;
        )*
    ) => {
        #[allow(unused_imports, unused_variables, reason = "a table need not use all that it may")]
        pub const $table: crate::table::Table = {
            use crate::table::{Literal, Stopped, Table, Text};
            Table {
                call: |op, args, $out| {
                    let [$x, $y, $z] = [0, 1, 2].map(|at| *args.get(at).unwrap_or(&args[0]));
                    let $tensors = args.len();
                    match *op {
                        $($op $(if $guard)? => {
                            $($($(let $name = $value;)?)+)?
                            $($need.then_some(()).ok_or(Stopped::Unsupported(None$(.or(Some($why)))?))?;)*
                            let result = $call;
                            Ok(result)
                        })*
                        _ => Err(Stopped::Unsupported(None)),
                    }
                },
                text: |op, $tensors| match *op {
                    $($op $(if $guard)? => {
                        $($($(let $name = $value;)?)+)?
                        Some(Text {
                            call: stringify!($call),
                            needs: &[$(stringify!($need)),*],
                            parameters: vec![$($((stringify!($name), $name.literal())),+)?],
                        })
                    })*
                    _ => None,
                },
            }
        };
    };
}

pub(crate) use table;
