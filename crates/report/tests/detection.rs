mod noise;

use faultline_report::changes::Metric;
use noise::{Noise, learned};

#[test]
fn real_noise_seldom_alerts_and_real_steps_do() {
    let noise = Noise::recorded();
    let figures = [
        noise.false_alerts(learned),
        noise.found(learned, Metric::Rate, 0.9, Some(0.03)),
        noise.found(learned, Metric::Peak, 1.05, None),
    ];
    assert!(figures[0] < 0.01 && figures[1] >= 0.95 && figures[2] >= 0.95, "{figures:?}");
}
