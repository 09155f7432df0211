fn main() {
    // `sqlx::migrate!` embeds these files, and Cargo would not notice a new one.
    println!("cargo::rerun-if-changed=migrations");
}
