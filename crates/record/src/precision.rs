use faultline_program::DType;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

macro_rules! precisions {
    ($($first:ident)*; $($later:ident)*) => {
        /// The dtype of a cell.
        #[derive(Debug, Display, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        #[strum(serialize_all = "lowercase")]
        #[non_exhaustive]
        pub enum Precision {
            $($first,)*
            /// Work without a dtype.
            Any,
            $($later,)*
        }

        impl From<Option<DType>> for Precision {
            fn from(dtype: Option<DType>) -> Self {
                match dtype {
                    None => Self::Any,
                    $(Some(DType::$first) => Self::$first,)*
                    $(Some(DType::$later) => Self::$later,)*
                    Some(other) => unreachable!("results have no name for {other}"),
                }
            }
        }

        impl Precision {
            /// `None` for work without one.
            pub fn dtype(self) -> Option<DType> {
                match self {
                    Self::Any => None,
                    $(Self::$first => Some(DType::$first),)*
                    $(Self::$later => Some(DType::$later),)*
                }
            }
        }
    };
}

precisions!(F32 F16 Bf16; F64 F8e4m3 F8e5m2 F8e4m3fnuz F8e5m2fnuz I8 I16 I32 I64 U8 Bool C64 C128);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dtype_is_recorded_under_its_own_name() {
        for &dtype in DType::ALL {
            let recorded = Precision::from(Some(dtype));
            assert_eq!(
                (recorded.dtype(), serde_json::json!(recorded)),
                (Some(dtype), dtype.to_string().into())
            );
        }
    }
}
