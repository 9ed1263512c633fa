//! gmsh-sys binds the C interface of 2019. Later libraries changed it and still link, then corrupt
//! memory, so the header is held against each function that is called.

use std::path::PathBuf;

/// With the number of their parameters.
const CALLED: [(&str, usize); 6] = [
    ("gmshInitialize", 4),
    ("gmshOpen", 2),
    ("gmshWrite", 2),
    ("gmshOptionSetNumber", 3),
    ("gmshOptionGetString", 3),
    ("gmshModelMeshGenerate", 2),
];

pub fn check() -> Result<(), String> {
    println!("cargo::rerun-if-env-changed=GMSH_LIB_DIR");
    let folders = std::env::var_os("GMSH_LIB_DIR")
        .map_or(vec!["/usr/local/include".into(), "/usr/include".into()], |lib| {
            vec![PathBuf::from(lib).join("../include")]
        });
    let path = folders.iter().map(|folder| folder.join("gmshc.h")).find(|path| path.exists());
    let path = path.ok_or("the gmsh-sys feature needs gmshc.h: install libgmsh-dev, or set GMSH_LIB_DIR to a lib folder with include beside it")?;
    println!("cargo::rerun-if-changed={}", path.display());
    let header = std::fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    for (name, expected) in CALLED {
        let parameters =
            header.split_once(&format!("GMSH_API void {name}(")).and_then(|(_, rest)| rest.split_once(')'));
        let found = parameters.map_or(0, |(parameters, _)| parameters.split(',').count());
        if found != expected {
            let advice = "use Gmsh 4.8, or build without the gmsh-sys feature to use the gmsh program";
            return Err(format!(
                "{name} takes {found} arguments in {}, but gmsh-sys passes {expected}; {advice}",
                path.display()
            ));
        }
    }
    Ok(())
}
