//! The top of a case file: what the report says, where it runs, and what is known of it.

use std::path::Path;

use faultline_program::DType;
use faultline_record::{Backend, Expect, UnknownName};
use faultline_scenario::{Claim, Expectation, Scenario, Script, Seen, Stack, Symptom, Work};

use crate::claims::{self, Context};
use crate::node::{Node, Result};
use crate::{CaseError, guess, limits, steps};

const KEYS: [&str; 12] = [
    "name",
    "summary",
    "url",
    "reported_on",
    "original",
    "backends",
    "dtypes",
    "packages",
    "seen",
    "draft",
    "expect",
    "claim",
];
const STACK_KEYS: [&str; 4] = ["backend", "device", "host", "with"];

/// `own` is the file itself, where `text` is a script's header.
pub fn parse(path: &Path, text: &str, own: Option<&Script>) -> std::result::Result<Scenario, CaseError> {
    Node::parse(text)
        .and_then(|top| scenario(path, &top, own))
        .map_err(|(line, why)| CaseError::new(path, Some(line), why))
}

/// As it is typed in a filter.
fn name(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

fn named(node: &Node) -> Result<String> {
    Some(name(&node.text()?))
        .filter(|name| (1..=100).contains(&name.len()))
        .ok_or((node.line, "a name takes 1 to 100 letters, digits and hyphens".into()))
}

fn backends(node: &Node, key: &str) -> Result<Stack> {
    let named = node.each(key, |backend| {
        faultline_adapters::named(&backend.text()?).or_else(|unknown| backend.fail(unknown))
    })?;
    let listed: Vec<Backend> = named.iter().flat_map(|own| &own.backends).copied().collect();
    Ok(Stack::on(&listed).or_any_of(named.iter().filter_map(|own| own.framework)))
}

fn package(node: &Node, name: &str) -> Result<String> {
    let plain = name.trim().starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if plain {
        Ok(name.trim().to_lowercase().replace(['_', '.'], "-"))
    } else {
        node.fail(format!("`{name}` is not a package's name; a release is chosen with --with"))
    }
}

fn stack(node: &Node) -> Result<Stack> {
    let mut stack = backends(node, "backend")?;
    if let Some(device) = node.get("device") {
        stack = stack.try_device(&device.text()?).or_else(|why| device.fail(why))?;
    }
    if let Some(host) = node.maybe("host", Node::text)? {
        stack = stack.host(&host);
    }
    for range in node.get("with").map_or(&[][..], Node::items) {
        let text = range.text()?;
        let (name, versions) = text.split_at(text.find(['<', '>', '=', '!', '~']).unwrap_or(text.len()));
        if versions.is_empty() || name.trim().is_empty() {
            return range.fail("write a package and its range, as in \"torch>=2.1,<2.4\"");
        }
        // Any package may be named, but one that is nearly a usual one would never match.
        let frameworks = faultline_adapters::ALL.iter().map(|own| own.backends()[0].framework().to_string());
        let others = ["python", "numpy", "accelerate", "diffusers", "transformers"].map(String::from);
        let (usual, own): (Vec<_>, _) = (frameworks.chain(others).collect(), package(range, name)?);
        if usual
            .iter()
            .any(|usual| strsim::damerau_levenshtein(usual, &own) == 1 || own == format!("py{usual}"))
        {
            return range.fail(UnknownName::new("package", &own, usual));
        }
        stack = stack.try_with(&package(range, name)?, versions).or_else(|why| range.fail(why))?;
    }
    Ok(stack)
}

fn expectation(node: &Node, claims: &[Claim]) -> Result<Expectation> {
    node.only(
        &[&STACK_KEYS[..], &["outcome", "note", "claims", "cases", "dtypes", "symptom", "signature"]]
            .concat(),
    )?;
    let expect = node.need("outcome")?.choice(
        "outcome",
        &[("fail", Expect::Fail), ("intermittent", Expect::Intermittent), ("pass", Expect::Pass)],
    )?;
    let mut known =
        Expectation::new(expect, stack(node)?, &node.maybe("note", Node::text)?.unwrap_or_default());
    let among = |node: &Node, what, given: String, valid: Vec<&String>| {
        if valid.contains(&&given) { Ok(given) } else { node.fail(UnknownName::new(what, &given, valid)) }
    };
    known.claims = node.each("claims", |claim| {
        among(claim, "claim", named(claim)?, claims.iter().map(|claim| &claim.name).collect())
    })?;
    known.cases = node.each("cases", |case| {
        among(
            case,
            "case",
            case.text()?,
            claims.iter().flat_map(Claim::cases).map(|(_, case)| &case.name).collect(),
        )
    })?;
    (known.dtypes, known.symptoms) = (node.each("dtypes", steps::dtype)?, claims::symptoms(node)?);
    if claims.iter().any(|claim| matches!(claim.trigger.work, Work::Script(_))) {
        known.symptoms = Symptom::with_asserts(known.symptoms);
    }
    Ok(known)
}

fn seen(node: &Node) -> Result<Seen> {
    let pins = |key| {
        node.only(&["bad", "good"])?.each(key, |pin| {
            Some(pin.text()?)
                .filter(|text| text.contains("=="))
                .ok_or((pin.line, "write PACKAGE==VERSION".into()))
        })
    };
    Ok(Seen::new(pins("bad")?, pins("good")?))
}

fn scenario(path: &Path, top: &Node, own: Option<&Script>) -> Result<Scenario> {
    top.only(&if top.get("claim").is_some() { KEYS.to_vec() } else { [&KEYS[..], &claims::KEYS].concat() })?;
    let nodes = top.get("claim").map_or(std::slice::from_ref(top), Node::items);
    let cases = |node: &Node| {
        1 + ["control", "workaround"]
            .iter()
            .filter_map(|role| node.get(role))
            .map(|cases| cases.items().len())
            .sum::<usize>()
    };
    if !(1..=limits::CASES).contains(&nodes.iter().map(cases).sum()) {
        return top.fail(format!("a file takes at least one case, and its limit is {}", limits::CASES));
    }
    let text = |key| Ok::<_, crate::node::Fault>(top.maybe(key, Node::text)?.unwrap_or_default());
    let summary = text("summary")?;
    let claims_in = |dtype| {
        let context =
            Context { folder: path.parent().unwrap_or(Path::new("")), own, dtype, summary: &summary };
        let mut all: Vec<Claim> = Vec::new();
        for node in nodes {
            let name = if std::ptr::eq(node, top) {
                "bug".into()
            } else {
                named(node.only(&[&claims::KEYS[..], &["name"]].concat())?.need("name")?)?
            };
            if all.iter().any(|claim| claim.name == name) {
                return node.fail(format!("two claims are called `{name}`"));
            }
            all.push(claims::claim(node, &name, &context)?);
        }
        Ok((dtype, all))
    };
    let mut dtypes = top.each("dtypes", steps::dtype)?;
    dtypes.sort();
    dtypes.dedup();
    let first = claims_in(dtypes.first().copied().unwrap_or(DType::F32))?.1;
    let scripts: Vec<&Script> = first
        .iter()
        .flat_map(Claim::cases)
        .filter_map(|(_, case)| if let Work::Script(script) = &case.work { Some(script) } else { None })
        .collect();
    let mentions = |function: &str| scripts.iter().any(|script| guess::seems_to_call(script, function));
    let guessed_dtypes = dtypes.is_empty() && !scripts.is_empty();
    if dtypes.is_empty() && (scripts.is_empty() || mentions("dtype")) {
        dtypes = DType::FLOATS.into();
    }
    let by_dtype = if guessed_dtypes { &DType::FLOATS[..] } else { &dtypes }
        .iter()
        .copied()
        .map(claims_in)
        .collect::<Result<Vec<_>>>()?;
    let every_claim: Vec<Claim> = by_dtype.iter().flat_map(|(_, claims)| claims.clone()).collect();

    let own_name = top
        .maybe("name", named)?
        .unwrap_or_else(|| name(&path.file_stem().unwrap_or_default().to_string_lossy()));
    let claims = move |setting: faultline_scenario::Setting| {
        by_dtype
            .iter()
            .find(|(dtype, _)| *dtype == setting.dtype)
            .map(|(_, claims)| claims.clone())
            .unwrap_or_default()
    };
    let mut scenario = Scenario::new(&own_name, &summary, &text("url")?, claims);
    let named = backends(top, "backends")?;
    scenario.runs_on = match named.backends() {
        [] if scripts.is_empty() => Stack::default(),
        // A script that does not ask for the device would do the same work under every backend's name.
        [] if !mentions("device") => Stack::on(&[faultline_adapters::USUAL]),
        [] => Stack::torch(),
        _ => named.clone(),
    };
    scenario.guessed_dtypes = guessed_dtypes;
    scenario.guessed_backends = named.backends().is_empty() && !scripts.is_empty();
    scenario.original =
        top.maybe("original", |original| stack(original.only(&STACK_KEYS)?))?.unwrap_or(Stack::nothing());
    scenario.packages = top.each("packages", |name| package(name, &name.text()?))?;
    if top.get("packages").is_none() {
        scenario.packages = guess::imported(&scripts);
    }
    scenario.packages.retain(|package| package != "torch");
    scenario.expectations = top.each("expect", |node| expectation(node, &every_claim))?;
    (scenario.reported_on, scenario.dtypes, scenario.seen) =
        (text("reported_on")?, dtypes, top.maybe("seen", seen)?);
    (scenario.proven, scenario.draft) =
        (scenario.seen.is_some(), top.maybe("draft", Node::flag)?.unwrap_or(false));
    Ok(scenario)
}
