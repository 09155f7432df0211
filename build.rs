use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Makes the table that the loader reads at each start, and so for each hook, a fiftieth of its size.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";
const LINK_ORDER: &str = "link-order.txt";

fn main() {
    // `sqlx::migrate!` embeds these files, and Cargo would not notice a new one.
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed={LINK_ORDER}");
    for option in [Some(PACK_RELOCATIONS.to_owned()), order_functions()].into_iter().flatten() {
        if runs_when_linked_with(&option) == Some(true) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
}

/// Linux maps 64 KiB of a binary around each page that is used, so scattered functions bring in most of it.
/// Gives the option that puts those in use side by side. A name that no longer exists does no harm.
fn order_functions() -> Option<String> {
    if variable("PROFILE")? != "release" {
        return None;
    }
    let order = fs::read_to_string(LINK_ORDER).ok()?;
    let names = order.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let sections: String = names.map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")).collect();
    let script = PathBuf::from(variable("OUT_DIR")?).join("order.ld");
    fs::write(&script, format!("SECTIONS {{ .text.used : {{\n{sections}}} }} INSERT BEFORE .text;\n"))
        .ok()?;
    Some(format!("-T{}", script.to_str()?))
}

/// Not every linker and C library knows these options, so an empty program tries each.
fn runs_when_linked_with(option: &str) -> Option<bool> {
    if variable("HOST")? != variable("TARGET")? || variable("CARGO_CFG_TARGET_OS")? != "linux" {
        return None;
    }
    let program = PathBuf::from(variable("OUT_DIR")?).join("probe");
    let source = program.with_extension("rs");
    fs::write(&source, "fn main() {}").ok()?;
    let mut rustc = Command::new(variable("RUSTC")?);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(variable("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let built =
        rustc.arg(format!("-Clink-arg={option}")).arg(&source).arg("-o").arg(&program).output().ok()?;
    Some(built.status.success() && Command::new(program).output().ok()?.status.success())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok()
}
