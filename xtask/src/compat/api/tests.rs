//! Breaks that are planted in a small library, and changes that are none.
#![cfg(target_os = "linux")]

use super::*;

const LIBRARY: &str = "
    mod inner {
        #[derive(Clone)] pub struct Open { pub size: u32 }
        #[non_exhaustive] pub struct Closed { pub size: u64, }
        impl Closed { pub const ALL: [u8; 2] = [1; 2]; pub const fn new(size: u64) -> Self { loop {} } }
    }
    pub use inner::{Closed, Open};
    pub enum Fixed { One, Two(Open) }
    #[non_exhaustive] pub enum Growing { First }
    pub trait Engine { fn open(&self); fn close(&self) {} }
    pub fn unused(name: &str, each: impl Fn(u8)) -> Option<Open> { None }";

fn facts(source: &str, released: &Facts) -> Facts {
    let folder = tempfile::tempdir().unwrap();
    duct::cmd!(
        root().join(".ci/rustdoc-json"),
        "-",
        "--crate-name=small",
        "--edition=2024",
        "-o",
        folder.path()
    )
    .stdin_bytes(source)
    .run()
    .unwrap();
    of_crates(&[serde_json::from_str(&read(&folder.path().join("small.json")).unwrap()).unwrap()], released)
}

#[test]
fn each_kind_of_break_is_named() {
    let released = facts(LIBRARY, &Facts::default());
    for (old, new, named) in [
        ("pub fn unused", "fn unused", "small::unused is gone"),
        ("name: &str", "name: String", "now: fn(String, impl Fn(u8)) -> Option<small::Open>"),
        ("Fn(u8)", "Fn(u8) + Send", "small::unused"),
        ("Option<Open>", "Option<Closed>", "small::unused"),
        ("size: u32", "size: u32, pub more: u8", "was: is built, as plain, of [size]"),
        ("size: u32", "size: u16", "small::Open::size"),
        ("#[derive(Clone)]", "", "lost: impl Clone"),
        ("size: u64, }", "size: u64, own: std::rc::Rc<u8> }", "impl Send"),
        ("[u8; 2] = [1; 2]", "[u8; 3] = [1; 3]", "small::Closed::ALL"),
        ("pub const fn", "pub fn", "lost: const"),
        ("One, ", "One, Three, ", "was: is matched by [One, Two]"),
        ("pub enum Fixed", "#[non_exhaustive] pub enum Fixed", "lost: is matched by"),
        ("{ First }", "{ Other }", "small::Growing::First is gone"),
        ("close(&self) {}", "close(&self);", "now: needs only: [close, open]"),
    ] {
        let why = facts(&LIBRARY.replace(old, new), &released).keep(&released).unwrap_err();
        assert!(why.contains(named), "{new}: {why}");
    }
}

#[test]
fn what_no_caller_can_notice_is_no_break() {
    let released = facts(LIBRARY, &Facts::default());
    let changes = [
        ("inner", "moved"),
        ("name: &str", "label: &str"),
        ("size: u64, }", "size: u64, pub more: u8 }"),
        ("{ First }", "{ First, Second }"),
        ("open(&self);", "open(&self) {} fn more(&self) {}"),
        ("pub enum Fixed", "pub mod extra { pub use crate::Open as Other; } pub enum Fixed"),
    ];
    let changed = changes.iter().fold(LIBRARY.to_owned(), |source, (old, new)| source.replace(old, new));
    facts(&changed, &released).keep(&released).unwrap();
}

#[test]
fn a_struct_may_be_renamed_if_its_old_name_still_does_all_that_it_did() {
    const OLD: &str = "pub struct Old<'a, T> { pub item: &'a T } impl<T> Old<'_, T> { pub fn get(&self) {} }
        pub fn take(old: Old<'_, u8>) {} pub struct Pair(pub u8);";
    let released = facts(OLD, &Facts::default());
    let renamed = OLD.replace("Old", "New") + "#[deprecated] pub type Old<'a, T> = New<'a, T>;";
    facts(&renamed, &released).keep(&released).unwrap();
    for (old, new, named) in [
        ("pub fn get", "fn get", "small::Old::get is gone"),
        ("New<'_, u8>", "New<'_, u16>", "small::take"),
        ("= New<'a, T>", "= New<'a, Vec<T>>", "small::Old::item is gone"),
        (
            "pub struct Pair(pub u8);",
            "pub struct Two(pub u8); #[deprecated] pub type Pair = Two;",
            "small::Pair",
        ),
    ] {
        let why = facts(&renamed.replace(old, new), &released).keep(&released).unwrap_err();
        assert!(why.contains(named), "{new}: {why}");
    }
}
