//! `diagnose` on real programs: its false alarms, the planted faults that it names, and what it costs.
//! `cargo xtask bench diagnose [healthy|unseen|planted|cost]`

mod support;

use std::process::{Command, Stdio};
use std::time::Instant;

use faultline_envs::{Overlay, Python};
use faultline_record::{Blame, Diagnosis, Line};

/// The functions of `healthy.py` on which the tracer was tuned, and those that were written afterwards.
const HEALTHY: &str = "gpt2_generation t5_beam_search bert_training resnet vision_transformer stable_diffusion \
    diffusion_training data_loader autocast compiled";
const UNSEEN: &str = "whisper_transcription llama_training recurrent_speech";
/// The program and its rounds, the op, the call from which on it is wrong, and how.
const PLANTED: [&str; 20] = [
    "gpt2_generation 2 addmm 1 row",
    "gpt2_generation 8 tanh 240 scaled",
    "gpt2_generation 2 cumsum 3 one",
    "t5_beam_search 2 _log_softmax 6 scaled",
    "t5_beam_search 2 rsqrt 1 scaled",
    "bert_training 2 gelu_backward 1 scaled",
    "bert_training 4 native_layer_norm_backward 35 row",
    "bert_training 2 _safe_softmax 8 nan",
    "resnet 2 max_pool2d_with_indices 2 one",
    "resnet 2 native_batch_norm 80 row",
    "vision_transformer 2 _scaled_dot_product_flash_attention_for_cpu 20 row",
    "vision_transformer 2 upsample_bicubic2d 1 scaled",
    "stable_diffusion 10 native_group_norm 500 row",
    "stable_diffusion 2 upsample_nearest2d 1 one",
    "diffusion_training 30 silu_backward 500 scaled",
    "diffusion_training 2 convolution_backward 20 row",
    "data_loader 2 hardswish_backward 4 scaled",
    "data_loader 2 upsample_bilinear2d 5 row",
    "autocast 20 embedding_dense_backward 50 one",
    "autocast 2 _scaled_dot_product_flash_attention_for_cpu_backward 1 scaled",
];
/// Each with a number of rounds that takes some seconds.
const COSTLY: [(&str, f64); 2] = [("gpt2_generation", 20.0), ("stable_diffusion", 40.0)];
const MINUTE: f64 = 60.0;

struct Programs(Python, Vec<Overlay>);

struct Ran {
    printed: String,
    seconds: f64,
    /// Of the program's own process, in bytes.
    peak: f64,
    diagnosis: Option<Diagnosis>,
}

impl Programs {
    fn run(&self, is_diagnosed: bool, plant: &[&str], args: &[&str]) -> Ran {
        let (folder, mut words) = (tempfile::tempdir().unwrap(), Vec::<std::ffi::OsString>::new());
        if is_diagnosed {
            words.extend([support::FAULTLINE, "diagnose", "--format=json", "--"].map(Into::into));
        }
        words.extend(["/usr/bin/time", "--format=%M", "--output=peak"].map(Into::into));
        words.push(self.0.executable.clone().into());
        let planter = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/plant.py");
        words.extend(plant.first().map(|_| planter).iter().chain(plant).map(Into::into));
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(support::script("healthy.py")).args(args).current_dir(folder.path());
        command.env("PYTHONPATH", std::env::join_paths(self.1.iter().map(Overlay::folder)).unwrap());
        let start = Instant::now();
        let out = command.stderr(Stdio::null()).output().unwrap().stdout;
        let (seconds, out) = (start.elapsed().as_secs_f64(), String::from_utf8(out).unwrap());
        let diagnosis = out.lines().find_map(|line| match Line::parse(line.as_bytes()) {
            Ok(Some(Line::Diagnosis(diagnosis))) => Some(*diagnosis),
            _ => None,
        });
        let peak = std::fs::read_to_string(folder.path().join("peak")).unwrap();
        let peak = peak.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0;
        Ran { printed: out.lines().next().unwrap_or_default().into(), seconds, peak, diagnosis }
    }

    fn healthy(&self, names: &str) {
        for (name, dtype) in
            names.split(' ').flat_map(|name| ["f32", "f16", "bf16"].map(|dtype| (name, dtype)))
        {
            let [plain, ran] = [false, true].map(|is_diagnosed| self.run(is_diagnosed, &[], &[name, dtype]));
            let output = match (plain.printed.is_empty(), plain.printed == ran.printed) {
                (true, _) => "IT DOES NOT RUN",
                (_, true) => "the same output",
                _ => "ANOTHER OUTPUT",
            };
            let Diagnosis { verdict, checked, unchecked, faults, .. } = ran.diagnosis.unwrap();
            let all = checked + unchecked.values().sum::<u64>();
            println!("{name} in {dtype}: {verdict}, {output}, {checked} of {all} calls checked");
            faults
                .iter()
                .for_each(|fault| println!("  {} at {:?}: {}", fault.op, fault.source, fault.detail));
        }
    }

    fn planted(&self) {
        let is_named = |row: &&str| {
            let words = Vec::from_iter(row.split(' '));
            let faults = self.run(true, &words[2..], &[words[0], "f32", words[1]]).diagnosis.unwrap().faults;
            let named = Vec::from_iter(faults.iter().map(|fault| &*fault.op));
            println!("{row}: {named:?}");
            // In inference mode torch shows the op that calls the kernel: `batch_norm` for `native_batch_norm`.
            matches!(&faults[..], [only] if only.verdict == Blame::BackendFault && only.op.split('.').nth(1).is_some_and(|op| words[2].contains(op)))
        };
        println!(
            "{} of {} are named, and nothing else",
            PLANTED.into_iter().filter(is_named).count(),
            PLANTED.len()
        );
    }

    fn cost(&self) {
        for (name, few) in COSTLY {
            let run = |is_diagnosed, rounds: f64| {
                self.run(is_diagnosed, &[], &[name, "f32", &rounds.ceil().to_string()])
            };
            let (start, some) = (run(false, 1.0).seconds, run(false, 1.0 + few).seconds);
            let rounds = few * (MINUTE - start) / (some - start);
            let [plain, ran] = [false, true].map(|is_diagnosed| run(is_diagnosed, rounds));
            let Diagnosis { checked, unchecked, .. } = ran.diagnosis.unwrap();
            println!(
                "{name}: {:.2} times its {:.0} s, and {:+.0} MiB on its {:.0}; {checked} of {} calls checked",
                ran.seconds / plain.seconds,
                plain.seconds,
                (ran.peak - plain.peak) / 1048576.0,
                plain.peak / 1048576.0,
                checked + unchecked.values().sum::<u64>()
            );
        }
    }
}

fn main() {
    let python = support::torch();
    let overlay = support::envs().overlay(&python, &["diffusers".into(), "transformers".into()]).unwrap();
    let (programs, part) = (Programs(python, Vec::from_iter(overlay)), std::env::args().nth(1));
    let is_asked = |name: &str| part.as_deref().is_none_or(|part| part == name || part.starts_with('-'));
    for (name, names) in [("healthy", HEALTHY), ("unseen", UNSEEN)] {
        if is_asked(name) {
            programs.healthy(names);
        }
    }
    if is_asked("planted") {
        programs.planted();
    }
    if is_asked("cost") {
        programs.cost();
    }
}
