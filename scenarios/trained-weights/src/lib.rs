#![doc = include_str!("../README.md")]

use faultline_scenario::{Case, Claim, Outcome, Scenario, Stack, program::DType};

pub fn scenario() -> Scenario {
    let claim = |name, id, reads_text| {
        let trigger = Case::new("forward", faultline_pipelines::pretrained(id, reads_text));
        Claim::new(name, "a trained model departs from its f32 run on the CPU", trigger)
            .symptoms([Outcome::Wrong, Outcome::NonFinite])
    };
    let claims = move |_| {
        vec![
            claim("distilgpt2", "distilbert/distilgpt2", true),
            claim("resnet-50", "microsoft/resnet-50", false),
        ]
    };
    Scenario::new(
        "trained-weights",
        "Real pretrained models give other results than in f32 on the CPU",
        "",
        claims,
    )
    .reported_on("no device: it checks the tolerances, and any device against them", Stack::nothing())
    .runs_on(Stack::torch(), &DType::FLOATS)
}
