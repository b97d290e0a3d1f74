//! A claim, its cases, and its symptoms.

use std::collections::BTreeMap;
use std::path::Path;

use faultline_program::{DType, Step};
use faultline_record::Outcome;
use faultline_scenario::{Case, Claim, Measure, Proof, Script, Symptom, Work};

use crate::node::{Node, Result, Value, fold};
use crate::steps;

/// A claim's keys. At the top of a file, they are those of its only claim.
pub const KEYS: [&str; 10] = [
    "meaning",
    "symptom",
    "signature",
    "refusal",
    "measure",
    "slower",
    "vars",
    "trigger",
    "control",
    "workaround",
];
/// In one variable.
const VALUES: usize = 1000;

pub struct Context<'a> {
    /// What a script's path is relative to.
    pub folder: &'a Path,
    /// The file itself, if it is a script. It is the trigger.
    pub own: Option<&'a Script>,
    pub dtype: DType,
    /// What a claim means unless it says.
    pub summary: &'a str,
}

pub fn symptoms(node: &Node) -> Result<Vec<Symptom>> {
    use Outcome::*;
    let names = [
        ("wrong", Wrong),
        ("nonfinite", NonFinite),
        ("nan", NonFinite),
        ("oom", Oom),
        ("creep", Creep),
        ("slow", Slow),
        ("crash", Crash),
        ("timeout", Timeout),
        ("error", Error),
    ];
    let outcomes = node.each("symptom", |symptom| symptom.choice("symptom", &names))?;
    Ok(match node.maybe("signature", Node::text)? {
        Some(signature) if outcomes.is_empty() => Symptom::any_with(&signature),
        Some(signature) => outcomes.into_iter().map(|outcome| Symptom::new(outcome, &signature)).collect(),
        None => outcomes.into_iter().map(Symptom::from).collect(),
    })
}

pub fn claim(node: &Node, name: &str, context: &Context<'_>) -> Result<Claim> {
    let measures = [
        ("values", Measure::Values),
        ("budget", Measure::Budget),
        ("capacity", Measure::Capacity),
        ("pace", Measure::Pace),
        ("growth", Measure::Growth),
    ];
    let measure = node.maybe("measure", |measure| measure.choice("measure", &measures))?.unwrap_or_default();
    let blank = Node { line: node.line, value: Value::Table(Vec::new()) };
    let trigger = match node.get("trigger").map(Node::items) {
        Some([trigger]) => trigger,
        Some(_) => {
            return node.need("trigger")?.fail("a claim has one trigger; for another, add a [[claim]]");
        }
        None if context.own.is_some() => &blank,
        None => return node.fail("there is no [trigger]: the work that should show the bug"),
    };
    let mut names = Vec::new();
    let mut case = |own: &Node, role: &str| {
        let case = case(own, (node, trigger), role, measure, context)?;
        if names.contains(&case.name) {
            return own.fail(format!("two cases are called `{}`; give each a `name`", case.name));
        }
        names.push(case.name.clone());
        Ok(case)
    };
    let meaning = node.maybe("meaning", Node::text)?.unwrap_or(context.summary.trim_end_matches('.').into());
    let mut claim = Claim::new(
        name,
        if meaning.is_empty() { "the trigger fails" } else { &meaning },
        case(trigger, "trigger")?,
    )
    .symptoms(symptoms(node)?)
    .measure(measure);
    if matches!(claim.trigger.work, Work::Script(_)) {
        claim.symptoms = Symptom::with_asserts(claim.symptoms);
    }
    let refusal = node.maybe("refusal", |own| own.choice("refusal", &[("pass", true), ("fail", false)]))?;
    claim.refusal_passes = refusal.unwrap_or(false);
    if let Some(slower) = node.get("slower") {
        claim.slower = match slower.number()? {
            _ if measure != Measure::Pace => return slower.fail("`slower` goes with measure = \"pace\""),
            ..=0.0 => return slower.fail("write a percentage above 0, such as 25"),
            percent => percent,
        };
    }
    let samples = |step: &Step| matches!(step, Step::Sample { .. });
    if measure == Measure::Growth
        && matches!(&claim.trigger.work, Work::Program(program) if !program.flatten().any(samples))
    {
        return node
            .need("measure")?
            .fail("growth needs a step { sample = \"iteration\" } that runs at least 12 times");
    }
    let claim = node.each("control", |own| case(own, "control"))?.into_iter().fold(claim, Claim::control);
    if claim.controls.is_empty() && matches!(measure, Measure::Budget | Measure::Pace) {
        return node
            .need("measure")?
            .fail("this is measured against a [[control]], and there is none that differs from the trigger");
    }
    Ok(claim.workarounds(node.each("workaround", |own| case(own, "workaround"))?))
}

/// A case with no work of its own has its trigger's, with its own variables, dtype and settings.
fn case(
    node: &Node,
    (claim, trigger): (&Node, &Node),
    role: &str,
    measure: Measure,
    context: &Context<'_>,
) -> Result<Case> {
    if let Some(key) =
        ["symptom", "signature", "refusal", "measure", "slower", "summary", "dtypes", "backends"]
            .into_iter()
            .find(|key| node.get(key).is_some())
    {
        return node.need(key)?.fail(format!("`{key}` is not a case's own; move it above [trigger]"));
    }
    node.only(&[
        "name", "steps", "script", "code", "vars", "dtype", "env", "threads", "compile", "proof", "advice",
    ])?;
    let works =
        |node: &Node| ["steps", "script", "code"].into_iter().filter(|key| node.get(key).is_some()).count();
    if works(node) > 1 {
        return node.fail("a case takes one of steps, script and code");
    }
    let source = if works(node) == 1 { node } else { trigger };
    let inherited = |key| node.get(key).or(source.get(key));
    let mut variables = BTreeMap::new();
    for (holder, may_add) in [(claim, true), (source, true), (node, false)] {
        for (name, value) in
            holder.maybe("vars", |vars| vars.entries().map(<[_]>::to_vec))?.unwrap_or_default()
        {
            if value.weight() > VALUES {
                return value.fail(format!("a variable is past the limit of {VALUES} values"));
            }
            if !may_add && !variables.contains_key(&fold(&name)) {
                return value.fail(faultline_record::UnknownName::new("variable", &name, variables.keys()));
            }
            variables.insert(fold(&name), value);
        }
    }
    let compile =
        inherited("compile").map(|own| compiler(&own.substitute(&variables)?)).transpose()?.flatten();
    let work: Work = match (source.get("steps"), source.get("script"), source.get("code"), context.own) {
        (Some(list), ..) => {
            if list.weight() > 20 * crate::limits::STEPS {
                return list.fail(format!("the case is past the limit of {} steps", crate::limits::STEPS));
            }
            let dtype = inherited("dtype").map(steps::dtype).transpose()?.unwrap_or(context.dtype);
            let (folder, complete) = (context.folder, measure == Measure::Values);
            let setting = steps::Setting { dtype, folder, complete, compiled: compile.is_some() };
            let own = Node { line: list.line, value: Value::Text(dtype.to_string()) };
            variables.entry("dtype".into()).or_insert(own);
            steps::program(&list.substitute(&variables)?, setting)?.into()
        }
        (_, Some(file), ..) => {
            let path = context.folder.join(file.text()?);
            let mut script = Script::new(&crate::read_text(&path).or_else(|error| file.fail(error))?);
            script.path = std::path::absolute(path).ok();
            script.into()
        }
        (.., Some(code), _) => Script::new(&code.text()?).into(),
        (.., Some(own)) => own.clone().into(),
        _ => return node.fail("a trigger needs its work: steps, script or code"),
    };
    if let Some(unused) = inherited("dtype").or(inherited("vars")).filter(|_| matches!(work, Work::Script(_)))
    {
        return unused.fail("a script has neither variables nor a dtype of its own; give it `env`");
    }
    if let Some(unused) =
        inherited("compile").filter(|_| compile.is_some() && matches!(work, Work::Script(_)))
    {
        return unused.fail("`compile` goes with steps; a script calls torch.compile itself");
    }
    let mut case = Case::new(&node.maybe("name", Node::text)?.unwrap_or(role.into()), work);
    case.compile = compile;
    for (name, value) in [source, node]
        .into_iter()
        .filter_map(|holder| holder.get("env"))
        .map(Node::entries)
        .collect::<Result<Vec<_>>>()?
        .concat()
    {
        let text = value.text().or_else(|_| value.json().map(|number| number.to_string()))?;
        if name.is_empty() || name.contains(['=', '\0']) || text.contains('\0') {
            return value.fail(format!("`{name}` cannot be an environment variable with that value"));
        }
        case.env.insert(name, text);
    }
    case.threads = inherited("threads")
        .map(|threads| {
            Some(threads.size()?)
                .filter(|count| (1..=256).contains(count))
                .map(|count| count as u32)
                .ok_or((threads.line, "write 1 to 256 threads".into()))
        })
        .transpose()?;
    case.proof = node.maybe("proof", proof)?;
    case.advice = node.maybe("advice", Node::text)?.unwrap_or_default();
    Ok(case)
}

fn compiler(node: &Node) -> Result<Option<String>> {
    match &node.value {
        Value::Flag(flag) => Ok(flag.then(|| "inductor".into())),
        Value::Text(name) if ["true", "false"].contains(&&*fold(name)) => {
            node.fail("write true or false without quotes")
        }
        Value::Text(name) if !name.trim().is_empty() => Ok(Some(fold(name))),
        _ => node.fail("write true, or the name of one of torch.compile's backends"),
    }
}

fn proof(node: &Node) -> Result<Proof> {
    match (&node.value, node.get("read")) {
        (Value::Text(_), _) => {
            node.choice("proof", &[("released", Proof::Released), ("less-growth", Proof::LessGrowth)])
        }
        (_, Some(tensor)) => node.only(&["read"]).and_then(|_| tensor.text()).map(Proof::Read),
        _ => {
            let is = node.only(&["inspected", "is", "read"])?.need("is")?;
            let is = steps::dtype(is).map(|dtype| dtype.to_string()).or_else(|_| {
                is.choice(
                    "dtype or layout",
                    &["contiguous", "strided", "f32", "f16", "bf16"].map(|name| (name, name.to_owned())),
                )
            })?;
            Ok(Proof::inspected(&node.need("inspected")?.text()?, &is))
        }
    }
}
