//! Gives the program the fingerprint of each crate's code, as `CODE_<CRATE>`.

mod fingerprint;
mod gmsh_library;

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Relative, so that a build folder that two checkouts share follows the one being built.
    let root = Path::new("../..");
    for watched in ["crates", "templates", "pipelines", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(watched).display());
    }
    let features: Vec<String> = std::env::var("CARGO_CFG_FEATURE")?.split(',').map(str::to_owned).collect();
    if features.iter().any(|feature| feature == "gmsh-sys") {
        gmsh_library::check()?;
    }
    for (name, fingerprint) in fingerprint::all(root, &features)? {
        println!("cargo::rustc-env=CODE_{}={fingerprint}", name.replace('-', "_").to_uppercase());
    }
    Ok(())
}
