//! The real uv, against the stand-in indexes of `tests/index.py`.

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;

use super::*;

struct Desk {
    envs: Envs,
    told: Rc<RefCell<Vec<String>>>,
    index: Child,
    _root: tempfile::TempDir,
}

impl Desk {
    fn new() -> Self {
        let mut serve = Command::new("python3");
        serve.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/index.py"));
        let mut index = serve.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(index.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (root, told) = (tempfile::tempdir().unwrap(), Rc::new(RefCell::new(Vec::new())));
        let (uv, real) = (root.path().join("uv"), Envs::new(cache_folder(), |_| {}).find_uv().unwrap());
        // The addresses behind --torch-backend are built into uv. It names no ROCm after 7.2.
        let script = format!(
            "#!/bin/sh\n\
             case $UV_TORCH_BACKEND in rocm7.14|rocm10*) exit 2;; ?*) export UV_INDEX={address}/$UV_TORCH_BACKEND;; esac\n\
             unset UV_TORCH_BACKEND\n\
             UV_DEFAULT_INDEX={address}/own UV_NO_CONFIG=1 UV_PYTHON_DOWNLOADS=never exec '{}' \"$@\"\n",
            real.display()
        );
        // Written by another process, since a file that any thread has open cannot be run.
        duct::cmd!("tee", &uv).stdin_bytes(script).stdout_null().run().unwrap();
        std::fs::set_permissions(&uv, PermissionsExt::from_mode(0o755)).unwrap();
        let heard = told.clone();
        let envs = Envs::new(root.path().into(), move |text| heard.borrow_mut().push(text.to_owned()));
        envs.uv.set(uv).unwrap();
        Self { envs, told, index, _root: root }
    }

    /// The release that is chosen, and its Pythons.
    fn chosen(&self, wheels: Wheels, wanted: &str) -> String {
        let (source, pin) = self.envs.resolve(wheels, &[wanted.into()]).unwrap();
        format!("{pin} for {}", self.envs.pythons_for(wheels.lead(), &source, &pin.to_string()).unwrap())
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        // Closes its standard input first.
        _ = self.index.wait();
    }
}

#[test]
fn a_release_gets_a_python_that_it_has_wheels_for() {
    let desk = Desk::new();
    assert_eq!(
        desk.chosen(Wheels::DirectMl, "torch-directml==0.2.0.dev230426"),
        "torch-directml==0.2.0.dev230426 for >=3.8,<3.11"
    );
    assert_eq!(
        desk.chosen(Wheels::DirectMl, "torch-directml"),
        "torch-directml==0.2.5.dev240914 for >=3.8,<3.13"
    );
    assert_eq!(desk.chosen(Wheels::Cpu, "torch==2.0.0"), "torch==2.0.0 for >=3.8,<3.12");
}

#[test]
fn the_newest_torch_is_not_the_last_that_an_old_python_can_have() {
    let desk = Desk::new();
    let (source, pin) = desk.envs.resolve(Wheels::Cpu, &["torch<2.5".into()]).unwrap();
    assert_eq!(pin.to_string(), "torch==2.4.1");
    assert_eq!(desk.envs.pythons_for("torch", &source, "torch==2.16.0").unwrap(), ">=3.13,<3.15");
    assert_eq!(desk.chosen(Wheels::Cpu, "torch!=2.5.1"), "torch==2.16.0 for >=3.13,<3.15");
}

#[test]
fn rocm_gets_wheels_that_uv_has_no_name_for_and_is_told_when_they_are_behind() {
    let desk = Desk::new();
    // There is no index for ROCm 10.0 here, and the user's own torch does not pass for its.
    let python = desk.envs.torch(Wheels::Rocm, &[]).unwrap();
    assert_eq!(desk.envs.installed(&python, "torch").as_deref(), Some("2.15.0+rocm7.14"));
    assert!(desk.told.borrow()[0].starts_with("torch 2.16.0 is out, but the rocm7.14 wheels end at 2.15.0"));
    assert_eq!(desk.envs.resolve(Wheels::Rocm, &["torch==2.13.0".into()]).unwrap().0, "rocm7.2");
}

#[test]
fn an_old_torch_gets_the_transformers_of_its_time() {
    let desk = Desk::new();
    let python = desk.envs.torch(Wheels::Cpu, &["torch==2.5.1".parse().unwrap()]).unwrap();
    let laid = |wanted: &str| {
        let wanted: Vec<String> = wanted.split(' ').map(Into::into).collect();
        let overlay = desk.envs.fitting_overlay(&python, &wanted).unwrap().unwrap();
        std::fs::read_to_string(overlay.folder().join(store::READY)).unwrap()
    };
    assert_eq!(laid("transformers"), "transformers==4.57.1");
    assert_eq!(laid("transformers==5.27.1"), "transformers==5.27.1");
    assert_eq!(laid("accelerate"), "accelerate==1.13.0");
    assert_eq!(laid("accelerate==1.13.0 transformers"), "accelerate==1.13.0 transformers==5.0.0");
}
