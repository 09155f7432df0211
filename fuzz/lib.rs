//! The parsers, compiled by themselves: the library's only public item is the command.

#![allow(dead_code, unused_imports, reason = "the targets use a part of each module")]

#[path = "../src/json/mod.rs"]
mod json;
#[path = "../src/limits.rs"]
mod limits;
#[path = "../src/text.rs"]
mod text;
#[path = "../src/wire/mod.rs"]
mod wire;

#[path = "../src/wire/tests/properties.rs"]
pub mod properties;
