//! What a user should do about what was found.

use faultline_envs::App;
use faultline_program::DType;
use faultline_record::{Checkup, Grade, Scrubber};

use crate::check::{Answer, Check, Kind};
use crate::schedule::NO_TIME;
use crate::sheet::Sheet;
use crate::{Plan, grade};

/// One run's figures differ by this factor without meaning anything.
const CLEARLY_FASTER: f64 = 1.25;

/// Of those whose common ops are right: f32, unless another is clearly faster over all the standard work, or f32 has
/// faults and it has none.
fn best(checkup: &Checkup, sheet: &Sheet) -> Option<DType> {
    let speed = |dtype: DType| {
        let rates = checkup.figures.iter().filter(|own| own.dtype == dtype).map(|own| own.its_per_sec);
        let mean = rates.product::<Option<f64>>().unwrap_or_default().cbrt();
        if dtype == DType::F32 { mean * CLEARLY_FASTER } else { mean }
    };
    let usable =
        checkup.dtypes.iter().rev().filter(|(dtype, graded)| grade::is_usable(sheet, **dtype, graded));
    let rank = |(&dtype, graded): (&DType, &faultline_record::Graded)| {
        (graded.grade == Grade::Ok, speed(dtype), dtype)
    };
    usable.map(rank).max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|own| own.2)
}

/// The setting of the user's app, or of all three. A1111 has none for bf16.
fn settings(app: Option<App>, [comfy, a1111, invoke]: [&str; 3]) -> String {
    let all =
        [(App::ComfyUi, "ComfyUI", comfy), (App::A1111, "A1111", a1111), (App::InvokeAi, "InvokeAI", invoke)];
    let own =
        all.into_iter().filter(|(own, _, setting)| app.is_none_or(|app| app == *own) && !setting.is_empty());
    own.map(|(_, name, setting)| format!(" In {name}: `{setting}`.")).collect()
}

fn dtype_to_use(checkup: &Checkup, sheet: &Sheet, app: Option<App>) -> Option<String> {
    let broken = checkup.dtypes.iter().filter(|(dtype, graded)| grade::is_to_avoid(sheet, **dtype, graded));
    let broken = broken.map(|(dtype, _)| dtype.to_string()).collect::<Vec<_>>().join(" or ");
    let Some(dtype) = best(checkup, sheet) else {
        return (!broken.is_empty())
            .then(|| format!("Do not use {broken} here. Try another driver or release."));
    };
    if broken.is_empty() {
        return Some(format!("Use {dtype}."));
    }
    let flags = match dtype {
        DType::F16 => ["--fp16-unet", "", "precision: float16"],
        DType::Bf16 => ["--bf16-unet", "", "precision: bfloat16"],
        _ => ["--force-fp32", "--no-half", "precision: float32"],
    };
    let flags = if runs_apps(sheet) { settings(app, flags) } else { String::new() };
    Some(format!("Use {dtype}, and not {broken}.{flags}"))
}

fn runs_apps(sheet: &Sheet) -> bool {
    sheet.backend.framework() == crate::setup::CPU.framework()
}

/// Where the framework's own attention is at fault, and attention that is written out is right.
fn other_attention(sheet: &Sheet, app: Option<App>) -> Option<String> {
    let has = |name: &str, dtype, test: fn(&Answer) -> bool| {
        sheet.checks.iter().any(|own| own.name == name && own.dtype == dtype && test(&own.answer))
    };
    let dtype = DType::FLOATS.into_iter().find(|&dtype| {
        has("attention", dtype, Answer::is_fault)
            && has("attention as matmul and softmax", dtype, |answer| *answer == Answer::Right)
    })?;
    let flags = settings(app, ["--use-split-cross-attention", "--opt-split-attention", ""]);
    let flags = if runs_apps(sheet) { &flags } else { "" };
    Some(format!("In {dtype}, attention is right when it is written out as matmul and softmax.{flags}"))
}

fn known_bugs(sheet: &Sheet) -> Vec<String> {
    let (mut advice, mut fixed_by) = (Vec::new(), Vec::<(String, Vec<&str>)>::new());
    for confirmed in &sheet.confirmed {
        let bug = |check: &Check| match &check.kind {
            Kind::Known(bug, _) if bug.name == confirmed.scenario => Some(bug.clone()),
            _ => None,
        };
        let Some(bug) = sheet.checks.iter().find_map(bug) else { continue };
        let good = bug
            .seen
            .iter()
            .flat_map(|seen| seen.good.clone())
            .collect::<Vec<_>>()
            .join(", ")
            .replace("==", " ");
        match (fixed_by.iter_mut().find(|own| own.0 == good), &confirmed.cure) {
            (Some((_, names)), _) => names.push(&confirmed.scenario),
            _ if !good.is_empty() => fixed_by.push((good, vec![&confirmed.scenario])),
            (_, Some((cure, ratio))) => {
                let cost = ratio.map(|ratio| format!(", in {ratio:.1} times the time")).unwrap_or_default();
                advice.push(format!(
                    "For {}, the workaround `{cure}` was right here{cost}: {}",
                    bug.name, bug.url
                ));
            }
            _ => advice.push(format!("No fix of {} is known: {}", bug.name, bug.url)),
        }
    }
    let update = |(good, names): (String, Vec<&str>)| {
        format!("Update to {good} or later, which fixes {}.", names.join(", "))
    };
    fixed_by.into_iter().map(update).chain(advice).collect()
}

fn diagnose(plan: &Plan) -> String {
    let python = plan.installed.as_ref().map_or("python".into(), |own| own.executable.display().to_string());
    let python = Scrubber::of_this_process().clean(&python);
    let quote = if python.contains(' ') { "\"" } else { "" };
    let program = match plan.installed.as_ref().and_then(|own| own.app) {
        Some(App::ComfyUi) => format!("{quote}{python}{quote} main.py"),
        Some(App::A1111) => if cfg!(windows) { "webui-user.bat" } else { "./webui.sh" }.into(),
        Some(App::InvokeAi) => "invokeai-web".into(),
        _ => format!("{quote}{python}{quote} app.py"),
    };
    format!("To find the wrong op in a program of your own: `faultline diagnose -- {program}`")
}

pub fn add(checkup: &mut Checkup, sheet: &Sheet, plan: &Plan) {
    let app = plan.installed.as_ref().and_then(|own| own.app);
    let mut advice = Vec::from_iter(dtype_to_use(checkup, sheet, app));
    advice.extend(other_attention(sheet, app).into_iter().chain(known_bugs(sheet)));
    if checkup.memory.as_ref().is_some_and(|memory| !memory.when_freed() && memory.when_emptied())
        && runs_apps(sheet)
    {
        let module = sheet.backend.device().replace("rocm", "cuda");
        let call =
            if module == "cpu" { "malloc_trim(0)".into() } else { format!("torch.{module}.empty_cache()") };
        advice.push(format!("To give memory back after you drop a model, call `{call}`."));
    }
    if sheet.checks.iter().any(|own| own.answer == Answer::NoMemory) {
        advice.push("Close the other programs that use the device's memory, and run this again.".into());
    }
    if let Some(own) = sheet.checks.iter().find(|own| matches!(own.answer, Answer::Silent(_))) {
        advice.push(format!(
            "If a larger budget does not help, {} hangs in {}: avoid that dtype, or try another driver.",
            own.name, own.dtype
        ));
    }
    let is_cut_short =
        sheet.checks.iter().any(|own| matches!(own.answer, Answer::NoTime | Answer::Silent(_)))
            || sheet.figures.iter().any(|own| own.missing.as_deref() == Some(NO_TIME))
            || (sheet.device.is_none() && std::time::Instant::now() >= plan.end);
    if is_cut_short {
        advice.push(format!(
            "For what there was no time for, add `--budget {}`.",
            5 * plan.budget.as_secs().max(12)
        ));
    }
    if sheet.left_out > 0 {
        advice.push(format!(
            "Known bugs that need unusual values or calls, or more time, were not tried ({}): `faultline run` has them.",
            sheet.left_out
        ));
    }
    advice.extend((runs_apps(sheet) && sheet.device.is_some()).then(|| diagnose(plan)));
    checkup.advice.extend(advice);
}
