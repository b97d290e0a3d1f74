//! What the runner starts this program as, for candle and wgpu.

use std::path::PathBuf;

use faultline_protocol::Job;
use faultline_record::Framework;

use crate::status::Status;

#[derive(Debug, clap::Args)]
pub struct Args {
    job: PathBuf,
}

pub fn main(args: &Args) -> anyhow::Result<Status> {
    let job: Job = serde_json::from_slice(&std::fs::read(&args.job)?)?;
    match job.backend.framework() {
        Framework::Candle => faultline_worker::serve::<faultline_worker_candle::Candle>(&job)?,
        Framework::Wgpu => faultline_worker::serve::<faultline_worker_wgpu::Gpu>(&job)?,
        _ => anyhow::bail!("{} has a worker of its own", job.backend),
    }
    Ok(Status::AsExpected)
}
