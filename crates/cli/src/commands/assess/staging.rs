//! A task reads only files of its project, so an assessment's are linked into a folder there while it runs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aorta_assess::Patient;
use engine::{DefinitionError, Project, StageResults};
use records::Record;
use stage::Artifacts;
use store::Store;

use crate::assessed::{MEASURE, PATIENTS, STRESS};

const FOLDER: &str = ".pipeline/assess";
const MODEL: &str = "aorta.pinn";

pub struct Staging {
    root: PathBuf,
    model: Option<String>,
    _lock: File,
}

impl Staging {
    /// Waits for another assessment in this project.
    pub fn new(root: &Path) -> Result<Self> {
        Project::open_store(root)?;
        let lock = File::create(root.join(FOLDER).with_extension("lock"))?;
        lock.lock()?;
        // A killed assessment leaves it behind.
        let _ = fs::remove_dir_all(root.join(FOLDER));
        fs::create_dir(root.join(FOLDER))?;
        Ok(Self { root: root.to_owned(), model: None, _lock: lock })
    }

    /// Returns the cases whose files are not worth reading, each with the reason.
    pub fn add_patients(&self, patients: &[Patient]) -> Result<Vec<(String, String)>> {
        let link = |patient: &Patient| {
            let metadata = fs::metadata(&patient.file)?;
            ensure!(metadata.is_file(), "it is not a file");
            let file = format!(
                "{FOLDER}/{}{}",
                stage::file_name(&patient.case),
                surfaces::check(&patient.file, metadata.len())?
            );
            std::os::unix::fs::symlink(fs::canonicalize(&patient.file)?, self.root.join(&file))?;
            Ok(Patient { file, ..patient.clone() })
        };
        let (mut linked, mut refusals) = (vec![], vec![]);
        for patient in patients {
            match link(patient) {
                Ok(patient) => linked.push(patient),
                Err(error) => refusals.push((patient.case.clone(), error.to_string())),
            }
        }
        fs::write(self.root.join(FOLDER).join("patients.parquet"), Patient::table(&linked)?.to_parquet()?)?;
        Ok(refusals)
    }

    /// From `folder`, or else from the latest run that has one. Nothing is ever trained for it.
    pub fn add_model(&mut self, folder: Option<&Path>, store: &Store, profile: Option<&str>) -> Result<()> {
        if let Some(folder) = folder.filter(|folder| *folder != Path::new("none")) {
            let files =
                fs::read_dir(folder).map_err(|error| DefinitionError::new(format!("{}: {error}", folder.display())))?;
            let to = self.model_folder("given")?;
            for file in files.flatten().filter(|file| file.path().extension().is_some_and(|ending| ending == "parquet"))
            {
                fs::copy(file.path(), to.join(file.file_name()))?;
            }
        }
        let trained =
            |run: &store::Run| run.stages.get(MODEL).is_some_and(|stage| stage.counts.ran + stage.counts.cached == 1);
        let mut runs = store.runs().flatten().filter(|run| folder.is_none() && trained(run));
        let Some(run) = runs.find(|run| profile.is_none() || run.profile.as_deref() == profile) else { return Ok(()) };
        let to = self.model_folder(run.profile.as_deref().unwrap_or("default"))?;
        let copied = StageResults::of(store, &run, MODEL)?
            .and_then(|results| results.outputs(None).transpose().map(|found| <dyn Artifacts>::copy_all(&found?, &to)));
        if let Err(error) = copied.context("its record is gone").flatten() {
            eprintln!("note: going on without a surrogate, because {MODEL} cannot be read: {error:#}");
            self.model = None;
        }
        Ok(())
    }

    fn model_folder(&mut self, name: &str) -> Result<PathBuf> {
        let folder = self.root.join(self.model.insert(format!("{FOLDER}/model-{}", stage::file_name(name))));
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// The pipeline's definition.
    pub fn stages(&self, share: bool, cores: usize) -> String {
        let model = self.model.as_ref().map_or(String::new(), |folder| format!("model = '{folder}'"));
        let each = format!("for_each = '{PATIENTS}'\ncores = {cores}");
        let stages = [
            (PATIENTS, format!("kind = 'aorta-patients'\nfile = '{FOLDER}/patients.parquet'")),
            (MEASURE, format!("kind = 'aorta-measure'\n{each}")),
            (STRESS, format!("kind = 'aorta-assess'\n{each}\nmeasure = '{MEASURE}'\n{model}")),
        ];
        stages
            .map(|(name, settings)| format!("[{}]\nshare = {share}\n{settings}\n", name.replace("assess.", "stages.")))
            .concat()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The next assessment tries again.
        let _ = fs::remove_dir_all(self.root.join(FOLDER));
    }
}
