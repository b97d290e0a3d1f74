//! Whole pipelines through the real diffusers, with a planted fault, the user's weights, and trained ones.

use faultline_record::{Outcome, Verdict};

use crate::support::{Desk, Ran};

#[test]
#[cfg(unix)]
fn a_fault_in_one_attention_block_is_traced_to_it_and_fails_alone() {
    let desk = Desk::new();
    let planted = |args: &str| {
        Ran::from(desk.planted("one-block", &format!("{args} --backend torch:cpu")).output().unwrap())
    };
    let ran = planted("run attention-1024/pipeline --dtype f16 --machine m --format json").exits(1);
    let lines = ran.lines();
    let trigger = lines.case("pipeline-sdpa", "1024x1024");
    let damage = trigger.damage.as_ref().unwrap();
    assert_eq!(
        damage.tensor,
        "unet.down_blocks.1.attentions.0.transformer_blocks.0.attn1: scaled_dot_product_attention"
    );
    assert_eq!(
        (lines.cells[0].verdict, damage.bands[0].first_row, trigger.its_per_sec),
        (Verdict::Reproduced, 64, None)
    );
    let saved =
        format!("results/m/{}", trigger.attachments.iter().find(|own| own.name == "case").unwrap().file);
    assert!(ran.err.contains(&saved), "{}", ran.err);
    let alone = format!("run {saved} --format json");
    assert_eq!(planted(&alone).exits(1).lines().cases[0].outcome, Outcome::Wrong);
    assert_eq!(
        desk.run(&format!("{alone} --backend torch:cpu")).exits(0).lines().cases[0].outcome,
        Outcome::Pass
    );
    assert!(planted(&format!("export {saved}")).exits(0).out.contains("-repro.pt"));
    desk.run("site --out site").exits(0);
    let page = std::fs::read_to_string(desk.path("site/scenario-attention-1024.html")).unwrap();
    assert_eq!(page.matches("data:image/png").count(), 3);
}

#[test]
#[cfg(unix)]
fn a_library_that_refuses_this_torch_late_is_no_news() {
    let desk = Desk::new();
    let mut command = desk
        .planted("too-old", "run half-precision-ops/pipeline --backend torch:cpu --dtype f16 --format json");
    let cell = Ran::from(command.output().unwrap()).lines().cells.remove(0);
    assert!(
        cell.verdict == Verdict::NotRun && !cell.news && cell.reason.contains("--with diffusers=="),
        "{cell:?}"
    );
}

#[test]
fn the_users_own_weights_are_used_or_refused() {
    let desk = Desk::new();
    let save = "import diffusers, sys, transformers\nsys.path.insert(0, MODULES)\n\
        from pipelines import sdxl\nsdxl.small(16).save_pretrained(__file__[:-7] + 'mine')\n";
    let modules = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../pipelines/python");
    std::fs::write(desk.path("save.py"), save.replace("MODULES", &format!("{modules:?}"))).unwrap();
    desk.run("run save.py").exits(0);
    let run = |flags: &str| {
        let filters = "half-precision-ops/pipeline second-model-oom/pipeline";
        desk.run(&format!("run {filters} --backend torch:cpu --dtype f16 --format json {flags}"))
            .exits(0)
            .lines()
    };
    let (random, own) = (run(""), run("--model mine"));
    assert!(
        random.cases.iter().all(|case| case.outcome == Outcome::Pass && case.traced_ops > Some(500)),
        "{random:?}"
    );
    assert_eq!(random.case("pipeline", "all-four").workaround.unwrap().took_effect, Some(true));
    let (plain, kandinsky) = (own.case("pipeline", "plain"), own.case("pipeline", "cache-kept"));
    assert_eq!(
        (plain.outcome, &plain.models[..]),
        (Outcome::Pass, &["mine".to_owned()][..]),
        "{}",
        plain.detail
    );
    assert_ne!(plain.program_hash, random.case("pipeline", "plain").program_hash);
    assert!(
        kandinsky.outcome == Outcome::Unsupported && kandinsky.detail.contains("KandinskyV22PriorPipeline")
    );
    assert!(desk.run("run --model no-such-folder").exits(2).err.contains("OWNER/NAME"));
}

#[test]
#[ignore = "downloads 450 MB"]
fn the_tolerances_hold_on_trained_weights() {
    let ran = Desk::new().run("run trained-weights --backend torch:cpu --seed 1 --format json");
    let cases = ran.lines().cases;
    // Where the hub cannot be reached, that has to be what the cases say.
    let right = |case: &faultline_record::Case| {
        case.outcome == Outcome::Pass || (ran.status == 3 && case.detail.starts_with("cannot download"))
    };
    assert!(
        cases.len() == 6 && cases.iter().all(right),
        "{:?}",
        cases.iter().map(|case| &case.detail).collect::<Vec<_>>()
    );
}
