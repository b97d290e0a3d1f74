//! What a report says of its stack and its symptom.

use std::collections::BTreeMap;

use faultline_program::DType;
use faultline_record::{Backend, Outcome};

use crate::pattern;

const PACKAGES: &str = "torch[-_]directml|intel[-_]extension[-_]for[-_]pytorch|accelerate|diffusers|transformers|onnxruntime|openvino|mlx|torchvision|torch";
const VERSION: &str = r"(\d+\.\d+(?:\.\d+)?(?:\.?(?:dev|a|b|rc|post)\d+)?)";

#[derive(Debug, Default, PartialEq)]
pub struct Facts {
    pub backend: Option<Backend>,
    /// Beside another device.
    pub names_the_cpu: bool,
    pub dtypes: Vec<DType>,
    pub versions: BTreeMap<String, String>,
    pub symptoms: Vec<Outcome>,
    /// The first traceback's exception, up to where its figures start.
    pub signature: Option<String>,
    /// The last rate of each tqdm bar, in it/s.
    pub rates: Vec<f64>,
}

impl Facts {
    pub fn is_of_values(&self) -> bool {
        self.signature.is_none() && !self.symptoms.contains(&Outcome::Creep)
    }

    /// The signature without its exception's type, if that leaves enough to know it by.
    pub fn error_words(&self) -> Option<&str> {
        Some(self.signature.as_ref()?.split_once(": ")?.1).filter(|words| words.len() >= 8)
    }

    pub fn of(text: &str) -> Self {
        // `collect_env` names CUDA, ROCm and HIP whatever the device is, and never MPS.
        let boilerplate = pattern(
            r"(?i)^(\[(pip3?|conda)\]|(is )?(cuda|rocm|hip|xpu|cudnn|miopen|nvidia)\b[^:]*:|gpu models|cuda_module|flags:|vulnerability)",
        );
        let said =
            text.lines().filter(|line| !boilerplate.is_match(line.trim())).collect::<Vec<_>>().join("\n");
        // What a report says is fine is no part of the bug.
        let denies = pattern(
            r"(?i)\b(works?|is|are) (fine|ok|okay|correct|correctly|as expected)\b|^\W*(but |and )?no \w|\b(does not|doesn't) happen",
        );
        let said = said
            .split_inclusive(['\n', ';', ','])
            .flat_map(|part| part.split_inclusive(". "))
            .filter(|clause| !denies.is_match(clause))
            .collect::<String>();
        let has = |words: &str| pattern(&format!("(?i){words}")).is_match(&said);
        let dtypes = [
            (DType::F32, r"\b(fp32|f32|float32)\b"),
            (DType::F16, r"\b(fp16|f16|float16)\b|\.half\(\)"),
            (DType::Bf16, r"\b(bf16|bfloat16)\b"),
        ];
        let signature = signature(text);
        let symptoms = match &signature {
            Some(signature)
                if signature.to_lowercase().contains("memory") || signature.contains("not allocate") =>
            {
                vec![Outcome::Oom]
            }
            Some(_) => vec![Outcome::Error],
            None => {
                let words = [
                    (Outcome::Wrong, r"corrupt|incorrect|\bwrong\b|mismatch"),
                    (Outcome::NonFinite, r"\bnans?\b"),
                    (Outcome::Creep, r"\bleak"),
                    (Outcome::Oom, "out of memory"),
                    (
                        Outcome::Crash,
                        r"segfault|segmentation fault|\bcrash|\babort|floating point exception|core dump|\bSIG(SEGV|FPE|BUS|ILL|ABRT)",
                    ),
                ];
                words.into_iter().filter(|(_, words)| has(words)).map(|(outcome, _)| outcome).collect()
            }
        };
        Self {
            backend: backend(&said, text),
            names_the_cpu: has(r"\b(on|for|and|both) (the )?cpu\b|\bcpu(,| and )"),
            dtypes: dtypes.into_iter().filter(|(_, words)| has(words)).map(|(dtype, _)| dtype).collect(),
            versions: versions(text),
            symptoms,
            signature,
            rates: rates(text),
        }
    }
}

fn backend(said: &str, all: &str) -> Option<Backend> {
    faultline_adapters::ALL.iter().find_map(|adapter| adapter.reported(said, all))
}

/// The surest form of each comes first, and counts.
fn versions(text: &str) -> BTreeMap<String, String> {
    let forms = [
        format!(r"(?i)\bpy(torch) version[^:\n]*: {VERSION}"),
        format!(r#"({PACKAGES})\.__version__\)?\s+(?:# *|Out\[\d+\]: )?['"]?{VERSION}"#),
        format!(r"(?i)(?:^|[\s`])({PACKAGES})`?(?:==| version: ){VERSION}"),
        format!(r"(?i)(?:^|\s)(?:py)?({PACKAGES}) +(?:version:? *)?`?v?{VERSION}"),
    ];
    let mut versions = BTreeMap::new();
    for form in forms {
        for found in pattern(&form).captures_iter(text) {
            versions.entry(found[1].to_lowercase().replace('_', "-")).or_insert(found[2].to_owned());
        }
    }
    // Only torch's versions end like this.
    if let Some(found) = pattern(&format!(r"{VERSION}\+(?:cpu|cu\d+|rocm|xpu)")).captures(text) {
        versions.entry("torch".into()).or_insert(found[1].to_owned());
    }
    versions
}

fn signature(text: &str) -> Option<String> {
    let raised = pattern(r"(?m)(?:^\s*(?:E\s+)?|`)(?:\w+\.)*([A-Z]\w*(?:Error|Exception)): ([^`\n]+)");
    let found = raised.captures(&text[text.find("Traceback (most recent").unwrap_or(0)..])?;
    // Figures and paths differ from one run to the next. The brackets of `len()` do not.
    let end = pattern(r"[\d\[/\\]|\([^)]|\. ").find(&found[2]).map_or(found[2].len(), |own| own.start());
    let words = &found[2][..end];
    Some(format!("{}: {}", &found[1], words.chars().take(80).collect::<String>()).trim_end().to_owned())
}

fn rates(text: &str) -> Vec<f64> {
    let rate = pattern(r"<[\d:?]+, *([\d.]+) ?(it/s|s/it)");
    let last = |line: &str| {
        let found = rate.captures_iter(line).last()?;
        found[1]
            .parse::<f64>()
            .ok()
            .filter(|&value| value > 0.0)
            .map(|value| if &found[2] == "s/it" { 1.0 / value } else { value })
    };
    text.lines().filter_map(last).take(10).collect()
}
