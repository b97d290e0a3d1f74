//! Each op as torch's own call, which the table of ops spells.

use faultline_program::Call;
use faultline_protocol::Failure;

/// The call, where `out` and `args` are the variables of its tensors.
pub fn expression(call: &Call, out: &str, args: &[String]) -> Result<String, Failure> {
    call.in_torch(out, args).map_err(Failure::Unsupported)
}
