//! The form of an entry in the table of ops.
//!
//! An entry starts with the variant, whose fields are the op's parameters and may have PyTorch's default after
//! an `=`. Then come its [`Facts`](super::Facts), which start from its family. Each of the other parts is left
//! out where the family says it all, and has the parameters at hand, by reference:
//!
//! | Part | Gives |
//! |---|---|
//! | `shape: PATTERN => ...` | The result's shape from those of the tensors, or `None` if they do not fit |
//! | `sizes: PATTERN => ...` | The tensors' shapes from the sizes that a sweep has drawn, if each is not just those |
//! | `torch: ...` | The arguments that follow the tensors in torch's call |
//! | `torch_tensors: \|t\| ...` | What stands for the tensors in that call, if not just their names |
//! | `draw: \|d\| ...` | New parameters for a sweep, from a [`Draw`](super::Draw) |

/// The first of some expressions: a part of an entry, or else its default.
macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

/// Calls a closure of an entry, which so learns the type of its parameter.
pub fn with<T, R>(value: T, part: impl FnOnce(T) -> R) -> R {
    part(value)
}

macro_rules! ops {
    ($(
        $(#[$about:meta])*
        $op:ident
        $({ $($(#[$field_about:meta])* $field:ident: $type:ty $(= $default:expr)?),+ })?
        $(($inner:ident: $inner_type:ty))?
        => $facts:expr
        $(, shape: $shapes:pat => $shape:expr)?
        $(, sizes: $sizes:pat => $sized:expr)?
        $(, torch: $torch:expr)?
        $(, torch_tensors: $tensors:expr)?
        $(, draw: $draw:expr)?;
    )*) => {
        /// Ops carry PyTorch's names and meaning. An op with `dims` drops them, and with none, the last.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, IntoStaticStr, EnumIter)]
        #[serde(tag = "kind", rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Op {
            $($(#[$about])* $op $({ $($(#[$field_about])* $field: $type),+ })? $(($inner_type))?,)*
        }

        #[allow(unused_variables, reason = "a part of an entry need not use each parameter")]
        impl Op {
            #[inline]
            fn facts(&self) -> Facts<'_> {
                match self {
                    $(Self::$op $({ $($field),+ })? $(($inner))? => $facts,)*
                }
            }

            fn fields(&self) -> &'static [&'static str] {
                match self {
                    $(Self::$op { .. } => &[$($(stringify!($field)),+)?],)*
                }
            }

            fn with_defaults(mut self) -> Self {
                match &mut self {
                    $(Self::$op $({ $($field),+ })? $(($inner))? => { $($($(*$field = $default;)?)+)? })*
                }
                self
            }

            fn shape(&self, args: &[&[usize]]) -> Option<Vec<usize>> {
                match self {
                    $(Self::$op $({ $($field),+ })? $(($inner))? => first!(
                        $(if let $shapes = args { $shape } else { None },)?
                        self.shape_in_family(args)
                    ),)*
                }
            }

            fn sized(&self, sizes: &[usize]) -> Option<Vec<Vec<usize>>> {
                match self {
                    $(Self::$op $({ $($field),+ })? $(($inner))? => first!(
                        $(if let $sizes = sizes { Some($sized) } else { None },)?
                        self.sized_in_family(sizes)
                    ),)*
                }
            }

            /// Its tensors and its other arguments in torch's call. The second may be empty.
            fn torch_arguments(&self, tensors: &[String]) -> [String; 2] {
                match self {
                    $(Self::$op $({ $($field),+ })? $(($inner))? => [
                        first!($(with(tensors, $tensors),)? tensors.join(", ")),
                        first!($($torch.to_string(),)? String::new()),
                    ],)*
                }
            }

            fn draw(&mut self, draw: &mut Draw<'_>) {
                match self {
                    $(Self::$op $({ $($field),+ })? $(($inner))? => { $(with(draw, $draw);)? })*
                }
            }
        }
    };
}

pub(super) use {first, ops};
