//! Each portable op as ONNX's own operator, at the lowest operator set that has it.

use std::fmt::Display;

use faultline_program::{DType, Input, Op, Sliding, View};
use faultline_worker_torch::spelling::text;

use crate::graphs::Spelling;
use crate::value::Value;

const OLDEST_OPSET: u32 = 18;
/// Most operators take bf16 from here on.
const BF16_OPSET: u32 = 22;

#[derive(Debug, Default)]
pub struct Graph {
    /// Each result's name, and the node that makes it.
    nodes: Vec<(String, String)>,
    opset: u32,
}

fn element(dtype: DType) -> (&'static str, u8) {
    match dtype {
        DType::F16 => ("float16", 10),
        DType::Bf16 => ("bfloat16", 16),
        _ => ("float", 1),
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn float(value: f64) -> String {
    let text = format!("{:?}", value as f32);
    if text.contains('.') { text } else { text.replacen('e', ".0e", 1) }
}

fn declared(value: &Value) -> String {
    let size = |dim| value.size(dim).map_or(format!("{}_{dim}", value.name), |size| size.to_string());
    let shape =
        if value.rank() == 0 { String::new() } else { format!("[{}]", list((0..value.rank()).map(size))) };
    format!("{}{shape} {}", element(value.dtype).0, value.name)
}

impl Graph {
    /// `operator` has its attributes. Returns the result's name.
    fn node(&mut self, operator: &str, inputs: &[&str]) -> String {
        let name = format!("n{}", self.nodes.len());
        self.nodes.push((name.clone(), format!("{operator} ({})", inputs.join(", "))));
        name
    }

    fn since(&mut self, opset: u32) -> &mut Self {
        self.opset = self.opset.max(opset);
        self
    }

    /// Gives the last node's result its name in the graph.
    fn name(&mut self, out: &Value) {
        let (name, _) = self.nodes.last_mut().expect("a node for each step");
        *name = name.split_once(',').map_or(out.name.clone(), |(_, more)| format!("{},{more}", out.name));
    }

    fn whole<T: Display>(&mut self, values: &[T]) -> String {
        self.node(&format!("Constant <value = int64[{}] {{{}}}>", values.len(), list(values)), &[])
    }

    fn cast(&mut self, x: &str, from: DType, to: DType) -> String {
        if from == to { x.into() } else { self.node(&format!("Cast <to = {}>", element(to).1), &[x]) }
    }

    fn number(&mut self, value: f64, dtype: DType) -> String {
        let wide = self.node(&format!("Constant <value = float {{{}}}>", float(value)), &[]);
        self.cast(&wide, DType::F32, dtype)
    }

    fn filled(&mut self, value: f64, length: usize, dtype: DType) -> String {
        let (number, shape) = (self.number(value, dtype), self.whole(&[length]));
        self.node("Expand", &[&number, &shape])
    }

    fn reshape(&mut self, x: &str, shape: &[usize]) -> String {
        let sizes = self.whole(shape);
        self.node(if shape.contains(&0) { "Reshape <allowzero = 1>" } else { "Reshape" }, &[x, &sizes])
    }

    fn slice(&mut self, x: &str, dim: usize, [start, end, step]: [i64; 3]) -> String {
        let bounds = [start, end, dim as i64, step].map(|bound| self.whole(&[bound]));
        self.node("Slice", &[x, &bounds[0], &bounds[1], &bounds[2], &bounds[3]])
    }

    fn reduce(&mut self, operator: &str, x: &str, dims: &[usize], keep: u8) -> String {
        let operator = format!("{operator} <keepdims = {keep}>");
        if dims.is_empty() {
            return self.node(&operator, &[x]);
        }
        let axes = self.whole(dims);
        self.node(&operator, &[x, &axes])
    }

    /// With a number as its second argument.
    fn by(&mut self, operator: &str, x: &str, value: f64, dtype: DType) -> String {
        let number = self.number(value, dtype);
        self.node(operator, &[x, &number])
    }

    /// Several nodes in f32, so that the result is rounded once, as by one operator.
    fn in_f32(&mut self, args: &[Value], write: impl FnOnce(&mut Self, &[&str]) -> String) -> String {
        let wide: Vec<String> = args.iter().map(|arg| self.cast(&arg.name, arg.dtype, DType::F32)).collect();
        let result = write(self, &wide.iter().map(String::as_str).collect::<Vec<_>>());
        self.cast(&result, DType::F32, args[0].dtype)
    }

    fn top(&mut self, x: &Value, count: usize, largest: u8) -> String {
        let count = self.whole(&[count]);
        let name = self.node(&format!("TopK <largest = {largest}>"), &[&x.name, &count]);
        self.nodes.last_mut().expect("the node above").0 = format!("{name}, {name}_places");
        name
    }

    fn resize(&mut self, x: &Value, size: &[usize], how: &str) -> Result<String, String> {
        let sizes = self.whole(&[&[x.size(0)?, x.size(1)?], size].concat());
        Ok(self.node(&format!("Resize <{how}>"), &[&x.name, "", "", &sizes]))
    }

    fn pad(&mut self, x: &str, [left, right, top, bottom]: [usize; 4], mode: &str) -> String {
        let pads = self.whole(&[0, 0, top, left, 0, 0, bottom, right]);
        self.node(&format!("Pad <mode = \"{mode}\">"), &[x, &pads])
    }

    fn pool(&mut self, operator: &str, x: &str, kernel: &[usize]) -> String {
        self.node(&format!("{operator} <kernel_shape = {kernel:?}, strides = {kernel:?}>"), &[x])
    }

    fn scaled(&mut self, operator: &str, args: &[Value], value: f64) -> String {
        let (x, dtype) = (&args[0].name, args[0].dtype);
        if dtype == DType::F32 || dtype.nearest(value) == value {
            return self.by(operator, x, value, dtype);
        }
        self.in_f32(args, |graph, wide| graph.by(operator, wide[0], value, DType::F32))
    }

    /// The ops that are several operators.
    fn composed(&mut self, op: &Op, args: &[Value], dims: &[usize]) -> Result<String, String> {
        const WIDE: DType = DType::F32;
        let count = dims.iter().map(|&dim| args[0].size(dim)).product::<Result<usize, _>>()?;
        Ok(self.in_f32(args, |g, t| match *op {
            Op::Lerp { weight } => {
                let (way, weight) = (g.node("Sub", &[t[1], t[0]]), weight.map(|own| g.number(own, WIDE)));
                let part = g.node("Mul", &[&way, weight.as_deref().unwrap_or(t[t.len() - 1])]);
                g.node("Add", &[t[0], &part])
            }
            Op::Addcmul { value } => {
                let first = g.by("Mul", t[1], value, WIDE);
                let product = g.node("Mul", &[&first, t[2]]);
                g.node("Add", &[t[0], &product])
            }
            Op::Baddbmm { beta, alpha } => {
                let product = g.node("MatMul", &t[1..]);
                let product = g.by("Mul", &product, alpha, WIDE);
                if beta == 0.0 {
                    return product;
                }
                let start = g.by("Mul", t[0], beta, WIDE);
                g.node("Add", &[&start, &product])
            }
            _ => {
                let mean = g.reduce("ReduceMean", t[0], dims, 1);
                let apart = g.node("Sub", &[t[0], &mean]);
                let squares = g.reduce("ReduceSumSquare", &apart, dims, 0);
                g.by("Div", &squares, count.saturating_sub(1) as f64, WIDE)
            }
        }))
    }
}

/// The ops that are one operator on their own tensors.
fn plain(op: &Op) -> Option<(String, u32)> {
    use Op::*;
    let named = |name: &str| Some((name.to_owned(), OLDEST_OPSET));
    match op {
        Add | Sub | Mul | Div | Exp | Log | Sqrt | Tanh | Sigmoid | Relu | Elu | Neg | Abs | Sin | Cos
        | Erf | Reciprocal | Floor | Round | Mish | Softplus | Softmax | LogSoftmax => {
            named(&format!("{op:?}"))
        }
        Contiguous | Copy => named("Identity"),
        Matmul | Dot | Mv => named("MatMul"),
        Maximum => named("Max"),
        Minimum => named("Min"),
        Hardswish => named("HardSwish"),
        Gelu => Some(("Gelu".into(), 20)),
        GeluTanh => Some(("Gelu <approximate = \"tanh\">".into(), 20)),
        Sdpa | MaskedSdpa => Some(("Attention".into(), 23)),
        CausalSdpa => Some(("Attention <is_causal = 1>".into(), 23)),
        RmsNorm { eps } => Some((format!("RMSNormalization <epsilon = {}>", float(*eps)), 23)),
        Cast { dtype } => named(&format!("Cast <to = {}>", element(*dtype).1)),
        Softshrink { lambd } => named(&format!("Shrink <bias = {0}, lambd = {0}>", float(*lambd))),
        LeakyRelu { negative_slope } => named(&format!("LeakyRelu <alpha = {}>", float(*negative_slope))),
        Cat { dim } => named(&format!("Concat <axis = {dim}>")),
        PixelShuffle { upscale_factor } => {
            named(&format!("DepthToSpace <blocksize = {upscale_factor}, mode = \"CRD\">"))
        }
        _ => {
            let (Sliding { padding, stride, dilation, groups }, rank) = op.sliding()?;
            let operator = if matches!(op, ConvTranspose2d(_)) { "ConvTranspose" } else { "Conv" };
            let (pads, strides, dilations) =
                (vec![padding; 2 * rank], vec![stride; rank], vec![dilation; rank]);
            named(&format!(
                "{operator} <pads = {pads:?}, strides = {strides:?}, dilations = {dilations:?}, group = {groups}>"
            ))
        }
    }
}

impl Spelling for Graph {
    const HOLDS_WEIGHTS: bool = true;

    fn call(&mut self, op: &Op, args: &[Value], out: &Value) -> Result<(), String> {
        use Op::*;
        let names: Vec<&str> = args.iter().map(|arg| &*arg.name).collect();
        let (first, x, dtype) = (&args[0], names[0], args[0].dtype);
        let dims = op.reduced(first.rank()).unwrap_or_default();
        let lacking = || format!("ONNX has no operator for this {}", op.name());
        self.since(if dtype == DType::Bf16 { BF16_OPSET } else { OLDEST_OPSET });
        match op {
            _ if let Some((operator, opset)) = plain(op) => self.since(opset).node(&operator, &names),
            Lerp { .. } | Addcmul { .. } | Baddbmm { .. } | Var { .. } => self.composed(op, args, &dims)?,
            Scale { factor } => self.scaled("Mul", args, *factor),
            Pow { exponent } => self.scaled("Pow", args, *exponent),
            // As exporters write these two, and as runtimes know them again.
            Silu => {
                let gate = self.node("Sigmoid", &[x]);
                self.node("Mul", &[x, &gate])
            }
            Rsqrt => {
                let root = self.node("Sqrt", &[x]);
                self.node("Reciprocal", &[&root])
            }
            Clamp { min, max } => {
                let (min, max) = (self.number(*min, dtype), self.number(*max, dtype));
                self.node("Clip", &[x, &min, &max])
            }
            Where => {
                let above = self.by("Greater", x, 0.0, dtype);
                self.node("Where", &[&above, names[1], names[2]])
            }
            Addmm { beta, alpha } => {
                let operator = format!("Gemm <alpha = {}, beta = {}>", float(*alpha), float(*beta));
                // ONNX does not promise to leave the third unread where `beta` is 0.
                self.node(&operator, &[names[1], names[2], x][..if *beta == 0.0 { 2 } else { 3 }])
            }
            Linear if first.rank() == 2 => self.node("Gemm <transB = 1>", &names),
            Linear => {
                let shape = out.shape()?;
                let rows = self.reshape(x, &[shape[..shape.len() - 1].iter().product(), first.width()?]);
                let product = self.node("Gemm <transB = 1>", &[&[&*rows], &names[1..]].concat());
                self.reshape(&product, &shape)
            }
            Cumsum => {
                let axis = self.node("Constant <value = int64 {-1}>", &[]);
                self.node("CumSum", &[x, &axis])
            }
            LayerNorm { eps, weight, .. } => {
                let ones = (!weight).then(|| first.width().map(|width| self.filled(1.0, width, dtype)));
                let ones = ones.transpose()?;
                let inputs: Vec<&str> =
                    [x].into_iter().chain(ones.as_deref()).chain(names[1..].to_vec()).collect();
                self.node(&format!("LayerNormalization <epsilon = {}>", float(*eps)), &inputs)
            }
            GroupNorm { groups, eps } => {
                let shape = first.shape()?;
                let grouped =
                    self.reshape(x, &[shape[0], *groups, shape[1..].iter().product::<usize>() / groups]);
                let [scale, shift] = [1.0, 0.0].map(|value| self.filled(value, *groups, dtype));
                let operator = format!("InstanceNormalization <epsilon = {}>", float(*eps));
                let normal = self.node(&operator, &[&grouped, &scale, &shift]);
                self.reshape(&normal, &shape)
            }
            BatchNorm { eps } => {
                let channels = first.size(1)?;
                let [scale, shift] = [1.0, 0.0].map(|value| self.filled(value, channels, dtype));
                let operator = format!("BatchNormalization <epsilon = {}>", float(*eps));
                self.node(&operator, &[x, &scale, &shift, names[1], names[2]])
            }
            Sum { .. } => self.reduce("ReduceSum", x, &dims, 0),
            Mean { .. } => self.reduce("ReduceMean", x, &dims, 0),
            Amax { .. } => self.reduce("ReduceMax", x, &dims, 0),
            Amin { .. } => self.reduce("ReduceMin", x, &dims, 0),
            Logsumexp { .. } => self.reduce("ReduceLogSumExp", x, &dims, 0),
            Norm { ord: ord @ (1.0 | 2.0), .. } => self.reduce(&format!("ReduceL{ord}"), x, &dims, 0),
            AvgPool2d { kernel } | AvgPool3d { kernel } => {
                self.pool("AveragePool", x, &vec![*kernel; first.rank() - 2])
            }
            MaxPool2d { kernel } => self.pool("MaxPool", x, &[*kernel; 2]),
            AdaptiveAvgPool2d { size } | AdaptiveAvgPool3d { size } => {
                let kernel =
                    |(from, to): (&usize, &usize)| (*from > 0 && from.is_multiple_of(*to)).then(|| from / to);
                let kernel: Option<Vec<usize>> = first.shape()?[2..].iter().zip(size).map(kernel).collect();
                self.pool("AveragePool", x, &kernel.ok_or_else(lacking)?)
            }
            Interpolate { size } => self.resize(
                first,
                size,
                "coordinate_transformation_mode = \"asymmetric\", nearest_mode = \"floor\"",
            )?,
            Bilinear { size } => self.resize(first, size, "mode = \"linear\"")?,
            Sort => self.top(first, first.width()?, 0),
            Topk { k } => self.top(first, *k, 1),
            IndexSelect { indices, .. } | Gather { indices, .. } | Embedding { indices } => {
                let dim = if let IndexSelect { dim, .. } | Gather { dim, .. } = op { *dim } else { 0 };
                let indices = self.whole(indices);
                self.node(&format!("Gather <axis = {dim}>"), &[x, &indices])
            }
            Flip { dims } => {
                let same = self.node("Identity", &[x]);
                dims.iter().fold(same, |own, &dim| self.slice(&own, dim, [-1, -i64::MAX, -1]))
            }
            Roll { shift, dim } => {
                let size = first.size(*dim)?;
                let (cut, size) = ((size - shift.checked_rem(size).unwrap_or(0)) as i64, size as i64);
                let parts = [[cut, size, 1], [0, cut, 1]].map(|bounds| self.slice(x, *dim, bounds));
                self.node(&format!("Concat <axis = {dim}>"), &[&parts[0], &parts[1]])
            }
            Tril { diagonal } | Triu { diagonal } => {
                let diagonal = self.node(&format!("Constant <value = int64 {{{diagonal}}}>"), &[]);
                self.node(
                    &format!("Trilu <upper = {}>", u8::from(matches!(op, Triu { .. }))),
                    &[x, &diagonal],
                )
            }
            Pad { pad } => self.pad(x, *pad, "constant"),
            ReflectionPad { pad } => self.pad(x, *pad, "reflect"),
            ReplicationPad { pad } => self.pad(x, *pad, "edge"),
            _ => return Err(lacking()),
        };
        self.name(out);
        Ok(())
    }

    fn view(&mut self, view: &View, of: &Value, out: &Value) -> Result<(), String> {
        match *view {
            View::Permute { ref dims } if dims.is_empty() => self.node("Identity", &[&of.name]),
            View::Permute { ref dims } => self.node(&format!("Transpose <perm = {dims:?}>"), &[&of.name]),
            View::Slice { dim, start, len, step } => {
                self.slice(&of.name, dim, [start, start + len * step, step].map(|bound| bound as i64))
            }
            View::Expand { ref shape } => {
                let shape = self.whole(shape);
                self.node("Expand", &[&of.name, &shape])
            }
            View::Reshape { ref shape } => self.reshape(&of.name, shape),
            _ => return Err("ONNX has no operator for this view".into()),
        };
        self.name(out);
        Ok(())
    }

    fn paste(
        &mut self,
        whole: &Value,
        part: &Value,
        (dim, start): (usize, usize),
        out: &Value,
    ) -> Result<(), String> {
        let sides = [[0, start], [start + part.size(dim)?, whole.size(dim)?]];
        let [before, after] = sides
            .map(|[from, to]| (from < to).then(|| self.slice(&whole.name, dim, [from as i64, to as i64, 1])));
        let parts: Vec<&str> = before.iter().chain([&part.name]).chain(&after).map(String::as_str).collect();
        self.node(&format!("Concat <axis = {dim}>"), &parts);
        self.name(out);
        Ok(())
    }

    fn define(self, [inputs, outputs]: [&[Value]; 2], weights: &[(Value, Input)], widest: DType) -> String {
        let weight = |(own, input): &(Value, Input)| {
            format!(", {}=run.values({}, {:?})", own.name, text(&input.stream), input.shape)
        };
        let weights: String = weights.iter().map(weight).collect();
        let opset = self.opset.max(OLDEST_OPSET);
        let format = [19, 21, 23].iter().filter(|&&first| opset >= first).count() + 8;
        let nodes: String = self.nodes.iter().map(|(name, node)| format!("  {name} = {node}\n")).collect();
        let (inputs, outputs) = (list(inputs.iter().map(declared)), list(outputs.iter().map(declared)));
        format!(
            "GRAPH = run.graph(\"{widest}\", '''<ir_version: {format}, opset_import: [\"\" : {opset}]>\n\
            work ({inputs}) => ({outputs}) {{\n{nodes}}}'''{weights})"
        )
    }
}
