use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// Makes the table that the loader reads at each start, and so for each hook, a fiftieth of its size.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";

fn main() {
    // `sqlx::migrate!` embeds these files, and Cargo would not notice a new one.
    println!("cargo::rerun-if-changed=migrations");
    if runs_when_linked_with(PACK_RELOCATIONS) == Some(true) {
        println!("cargo::rustc-link-arg-bins={PACK_RELOCATIONS}");
    }
}

/// It takes both a linker and a C library that know the option, so an empty program tries it.
fn runs_when_linked_with(option: &str) -> Option<bool> {
    let variable = |name| env::var(name).ok();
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
