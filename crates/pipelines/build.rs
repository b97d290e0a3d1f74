//! `include_dir!` notices a file that changes, and not one that is added.

fn main() {
    println!("cargo::rerun-if-changed=python");
}
