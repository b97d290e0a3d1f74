//! Compiling a kernel for its tensors' dtypes, and dispatching it in pieces.

use std::fmt::Write;

use faultline_program::{DType, Layout};
use faultline_protocol::Failure;
use wgpu::BufferUsages;

use crate::{Gpu, Tensor};

const PRELUDE: &str = include_str!("shaders/prelude.wgsl");
/// Both as in the prelude's `Params`.
const RANK: usize = 6;
const SLOTS: usize = 5;

/// One run of a kernel. Its source sees the tensors as `out`, then `a`, `b`, `c` and `d`.
pub struct Launch<'a> {
    pub source: &'a str,
    /// WGSL declarations that specialise the source.
    pub defines: String,
    /// The first is written. So is `d`, which is scratch space.
    pub tensors: Vec<&'a Tensor>,
    /// The shape that `locate` counts over: the leading dimensions of every tensor.
    pub outer: &'a [usize],
    pub sizes: [usize; 8],
    pub scalars: [f32; 2],
    pub groups: usize,
    /// Multiply-adds or loads in one workgroup.
    pub work_per_group: usize,
}

impl<'a> Launch<'a> {
    pub fn new(source: &'a str, tensors: Vec<&'a Tensor>, outer: &'a [usize], sizes: &[usize]) -> Self {
        let sizes = std::array::from_fn(|index| sizes.get(index).copied().unwrap_or(0));
        Self {
            source,
            defines: String::new(),
            tensors,
            outer,
            sizes,
            scalars: [0.0; 2],
            groups: 0,
            work_per_group: 1,
        }
    }

    fn wgsl(&self) -> String {
        let half = self.tensors.iter().any(|tensor| tensor.dtype == DType::F16);
        let mut wgsl = String::from(if half { "enable f16;\n" } else { "" });
        for (slot, (tensor, name)) in self.tensors.iter().zip(["out", "a", "b", "c", "d"]).enumerate() {
            let (access, dtype) =
                (if matches!(name, "out" | "d") { "read_write" } else { "read" }, tensor.dtype);
            _ = writeln!(
                wgsl,
                "@group(0) @binding({}) var<storage, {access}> {name}: array<{dtype}>;",
                slot + 1
            );
        }
        _ = writeln!(wgsl, "alias Out = {};", self.tensors[0].dtype);
        [&wgsl, &self.defines, PRELUDE, self.source].concat()
    }

    /// The words of `Params`.
    fn params(&self, first_group: usize) -> Vec<u8> {
        let mut words = vec![
            first_group,
            self.outer.len(),
            self.scalars[0].to_bits() as usize,
            self.scalars[1].to_bits() as usize,
        ];
        words.extend(self.sizes);
        words.extend((0..8).map(|dim| self.outer.get(dim).copied().unwrap_or(1)));
        for slot in 0..SLOTS {
            let empty = Layout::contiguous(&[]);
            let Layout { strides, offset, .. } =
                self.tensors.get(slot).map_or(&empty, |tensor| &tensor.layout);
            let from_end = |back: usize| strides.len().checked_sub(back).map_or(0, |dim| strides[dim]);
            words.extend((0..RANK).map(|dim| strides.get(dim).copied().unwrap_or(0)));
            words.extend([0, 0, *offset, from_end(2), from_end(1), 0]);
        }
        words.into_iter().flat_map(|word| (word as u32).to_le_bytes()).collect()
    }

    /// Each piece is its own submission, short enough that the OS does not take the GPU for hung.
    pub fn run(&self, gpu: &mut Gpu) -> Result<(), Failure> {
        let pipeline = pipeline(gpu, self.wgsl())?;
        let layout = pipeline.get_bind_group_layout(0);
        let most = gpu.limits.max_compute_workgroups_per_dimension as usize;
        let piece = (gpu.tuning.work_per_dispatch / self.work_per_group.max(1)).clamp(1, most);
        for first in (0..self.groups).step_by(piece) {
            let bytes = self.params(first);
            let params = gpu.buffer(bytes.len() as u64, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
            gpu.write(&params, &bytes)?;
            let buffers = std::iter::once(&params).chain(self.tensors.iter().map(|tensor| &tensor.buffer));
            let entries: Vec<_> = (0..)
                .zip(buffers)
                .map(|(binding, buffer)| wgpu::BindGroupEntry {
                    binding,
                    resource: buffer.as_entire_binding(),
                })
                .collect();
            let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &layout,
                entries: &entries,
            });
            let mut encoder = gpu.device.create_command_encoder(&Default::default());
            {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &bindings, &[]);
                pass.dispatch_workgroups(piece.min(self.groups - first) as u32, 1, 1);
            }
            gpu.queue.submit([encoder.finish()]);
        }
        gpu.check()
    }
}

fn pipeline(gpu: &mut Gpu, wgsl: String) -> Result<wgpu::ComputePipeline, Failure> {
    if let Some(pipeline) = gpu.pipelines.get(&wgsl) {
        return Ok(pipeline.clone());
    }
    let module = gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl((&wgsl).into()),
    });
    let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: Some("main"),
        // Every kernel writes its workgroup memory before it reads it.
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    });
    gpu.check()?;
    gpu.pipelines.insert(wgsl, pipeline.clone());
    Ok(pipeline)
}
