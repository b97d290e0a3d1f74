//! MLX.

use faultline_envs::Runtime;
use faultline_worker_runtimes::Language;

use crate::Promises;
use crate::hints::SECOND_MODEL;
use crate::runtimes::Graphs;

pub static MLX: Graphs = Graphs {
    backends: &["mlx:cpu", "mlx:gpu"],
    takes_plug_ins: false,
    imports: "ml_dtypes",
    language: Language::Mlx,
    // It does not say what a maximum or a sort makes of NaN.
    promises: Promises { comparisons_keep_nan: false, ..Promises::ALL },
    out_of_memory: &[(
        &["[metal::malloc]"],
        SECOND_MODEL,
        "in MLX, call mx.clear_cache() after you drop a model",
    )],
    impossible: |device, host| host.lacks_metal().filter(|_| device == "gpu"),
    packages: |_| Runtime { own: vec!["mlx[cpu]"], beside: vec!["numpy", "ml-dtypes"] },
    standalone: |device| include_str!("standalone/mlx.py.j2").replace("DEVICE", device),
};
