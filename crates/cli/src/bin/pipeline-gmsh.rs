//! Gmsh through its library, called as the `gmsh` program is. It is a program of its own, so a
//! crash still costs one task, and `pipeline` itself links no GPL code.
#![expect(unsafe_code, reason = "Gmsh's interface is C")]

use std::ffi::{CStr, CString, c_char, c_int};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error   : {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<()> {
    let after = |option: &str| {
        arguments
            .iter()
            .skip_while(|argument| *argument != option)
            .nth(1)
            .with_context(|| format!("{option} is missing"))
    };
    // SAFETY, here and below: the build checked each signature against the library's header, and
    // every pointer outlives its call.
    call("start", |error| unsafe { gmsh_sys::gmshInitialize(0, std::ptr::null_mut(), 0, error) })?;
    if arguments == ["--version"] {
        let mut version: *mut c_char = std::ptr::null_mut();
        call("tell its version", |error| unsafe {
            gmsh_sys::gmshOptionGetString(c"General.Version".as_ptr(), &mut version, error)
        })?;
        println!("{}", unsafe { CStr::from_ptr(version) }.to_string_lossy());
        return Ok(());
    }
    let (script, output) = (
        CString::new(arguments.first().context("the script is missing")?.as_str())?,
        CString::new(after("-o")?.as_str())?,
    );
    let (dimension, order) =
        (if arguments.iter().any(|argument| argument == "-2") { 2 } else { 3 }, after("-order")?.parse()?);
    for (name, value) in [
        (c"General.Terminal", 1.0),
        (c"General.Verbosity", 3.0),
        (c"General.NumThreads", 1.0),
        (c"Mesh.MshFileVersion", 4.1),
        (c"Mesh.ElementOrder", order),
    ] {
        call("take an option", |error| unsafe { gmsh_sys::gmshOptionSetNumber(name.as_ptr(), value, error) })?;
    }
    call("read the script", |error| unsafe { gmsh_sys::gmshOpen(script.as_ptr(), error) })?;
    call("mesh", |error| unsafe { gmsh_sys::gmshModelMeshGenerate(dimension, error) })?;
    call("write the mesh", |error| unsafe { gmsh_sys::gmshWrite(output.as_ptr(), error) })
}

fn call(what: &str, function: impl FnOnce(*mut c_int)) -> Result<()> {
    let mut error = 0;
    function(&mut error);
    ensure!(error == 0, "the library could not {what}");
    Ok(())
}
