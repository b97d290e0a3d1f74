//! A portable program for a runtime that takes whole graphs. Neighbouring steps become one graph, and the rest is the
//! Python that the torch worker runs, with `run` from the worker's `runtimes` package.

mod graphs;
mod mlx;
mod onnx;
mod value;

use faultline_program::{Op, Program};
use faultline_protocol::Failure;

/// What graphs are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// ONNX's text form.
    Onnx,
    /// A Python function.
    Mlx,
}

impl Language {
    /// The Python for a lowered program, or what the language lacks. A `quiet` one does not report its steps.
    pub fn translate(self, program: &Program, quiet: bool) -> Result<String, String> {
        let translated = faultline_worker_torch::translate_for_a_runtime(program, quiet, |variables| {
            match self {
                Self::Onnx => graphs::of::<onnx::Graph>(program, variables),
                Self::Mlx => graphs::of::<mlx::Graph>(program, variables),
            }
            .map_err(Failure::Unsupported)
        });
        translated.map_err(|lacking| lacking.to_string())
    }

    /// Whether faultline puts the op together from others, so that an error at the ends of the range may be of that
    /// recipe and not of the runtime.
    pub fn composes(self, op: &Op) -> bool {
        use Op::*;
        matches!(op, Lerp { .. } | Addcmul { .. })
            || (self == Self::Onnx && matches!(op, Baddbmm { .. } | Var { .. }))
    }
}

#[cfg(test)]
mod tests {
    use faultline_program::{DType, Fill, Form};

    use super::*;

    #[test]
    fn neighbours_share_a_graph_and_changing_sizes_share_one_too() {
        let program = Program::build(DType::F16, |p| {
            p.input("w", &[4, 2], Fill::ONES);
            for rows in [[1, 2], [3, 3]] {
                p.each("x\"", &rows.map(|rows| vec![rows, 4]), Fill::normal(1.0), |p| {
                    p.op("a", Op::Matmul, &["x\"", "w"]).op("b", Op::Relu, &["a"]).free(&["a"]);
                });
            }
            p.read("b");
        });
        insta::assert_snapshot!(Language::Onnx.translate(&program, true).unwrap(), @r#"
        graph_0 = run.graph("f16", '''<ir_version: 8, opset_import: ["" : 18]>
        work (float16[x_1_0, 4] x_1, float16[4, 2] w_2) => (float16[b_4_0, 2] b_4) {
          a_3 = MatMul (x_1, w_2)
          b_4 = Relu (a_3)
        }''')
        t2_w = run.full([4, 2], "f16", 1.0)
        for shape in [[1, 4], [2, 4]]:
            t1_x = run.input("x\"", shape)
            pass
            [t0_b] = graph_0(t1_x, t2_w)
            pass
        for shape in [[3, 4], [3, 4]]:
            t1_x = run.input("x\"", shape)
            pass
            [t0_b] = graph_0(t1_x, t2_w)
            pass
        run.read(0, t0_b)
        "#);
    }

    #[test]
    fn a_form_that_writes_is_refused() {
        let program = Program::build(DType::F32, |p| {
            p.input("x", &[2], Fill::ONES).call("x", Op::Exp, &["x"], Form::InPlace).read("x");
        });
        for language in [Language::Onnx, Language::Mlx] {
            assert!(language.translate(&program, true).unwrap_err().contains("in-place"));
        }
    }
}
