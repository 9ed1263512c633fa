//! What comes with the program: schemas, the stage reference and shell completions.

use std::process::Command;

use crate::project::{PROGRAM, Project, assert_has, is_installed, repository};

const TEMPLATES: [&str; 4] = ["studies", "sweep", "febio-sweep", "voice"];

#[test]
fn the_schemas_are_current() {
    let project = Project::empty();
    project.ok("schemas");
    assert_has(&project.read("schemas/tables.json"), "\"unit\": \"kPa\"");
    for (name, bytes) in project.files("schemas") {
        let kept = std::fs::read(repository().join("schemas").join(&name)).unwrap();
        assert!(kept == bytes, "{name:?} is stale; run `pipeline schemas`");
        assert!(!String::from_utf8(bytes).unwrap().contains("allOf"), "{name:?} would crash Taplo's completion");
    }
}

#[test]
fn the_stage_reference_is_current_and_explains_every_setting() {
    let project = Project::empty();
    let (page, kept) =
        (project.ok("kinds --all"), std::fs::read_to_string(repository().join("docs/kinds.md")).unwrap());
    assert!(page == kept, "it is stale; run `pipeline kinds --all > docs/kinds.md`");
    assert_eq!(Vec::from_iter(page.lines().filter(|line| line.ends_with("|  |"))), [""; 0]);
    let train = project.ok("kinds aorta-train");
    assert_has(&train, "| `weights.equilibrium` | number | `0.002` | The divergence of stress inside the wall. |");
    assert_has(&project.ok("kinds gather"), "| `from` | stage | required |");
    assert_has(&project.ok("kinds"), "\ngrid                 Every combination of its parameters' values.\n");
    assert_has(&project.fails(2, "kinds gater"), "did you mean `gather`?");
}

/// Taplo is the language server of VS Code's Even Better TOML.
#[test]
fn an_editor_accepts_each_new_project_and_finds_a_mistake_in_it() {
    if !is_installed("taplo", "the test of editors") {
        return;
    }
    for template in TEMPLATES {
        let project = Project::from_template(template);
        let lint = || project.prepare(Command::new("taplo"), "lint --no-auto-config").output().unwrap();
        assert!(lint().status.success(), "{template}: {}", String::from_utf8_lossy(&lint().stderr));
        let pipelines = project.files("pipelines").into_keys().map(|name| format!("pipelines/{}", name.display()));
        for file in pipelines.filter(|name| name.ends_with(".toml")).chain(["workflows.toml".to_owned()]) {
            let text = project.read(&file);
            let setting = if file.starts_with("pipelines") { "kind =" } else { "targets =" };
            project.edit(&file, setting, &format!("misspelt = 1\n{setting}"));
            assert!(!lint().status.success(), "{template}: {file} is not held to its schema");
            project.write(&file, text);
        }
    }
}

#[test]
fn bash_completes_commands_options_and_a_project_s_own_names() {
    let project = Project::from_template("febio-sweep");
    std::fs::create_dir(project.path("bin")).unwrap();
    std::os::unix::fs::symlink(PROGRAM, project.path("bin/pipeline")).unwrap();
    project.write(
        "tab.sh",
        "source <(pipeline completions bash)\n\
         COMP_WORDS=(pipeline \"$@\") COMP_CWORD=$#\n\
         $(complete -p pipeline | sed 's/.*-F \\([^ ]*\\).*/\\1/') pipeline \"${!#}\" 2>/dev/null\n\
         echo \"${COMPREPLY[@]}\"",
    );
    let offered = |words: &str| {
        let output = project.prepare(Command::new("bash"), &format!("tab.sh {words}")).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    assert_eq!(offered("exp"), "explain export");
    assert_eq!(offered("run --dry"), "--dry-run");
    assert_eq!(offered("run f"), "full");
    assert_eq!(offered("show study.me"), "study.measure study.mesh");
    assert_eq!(offered("run full --profile f"), "febio");
    assert_eq!(offered("kinds lat"), "latin-hypercube");
    project.write("workflows.toml", "[broken");
    assert_eq!(offered("run f"), "");
    for shell in ["zsh", "fish"] {
        assert_has(&project.ok(&format!("completions {shell}")), "PIPELINE_COMPLETE");
    }
}
