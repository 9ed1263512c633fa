//! Aortic results from outside, brought onto the reference grid.

mod fit;
mod source;
mod surface;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use aorta::{Place, STANDARD_TABLES, Standard, Tissue, grid};
use glam::DVec3;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stage::{Diverged, Invalid, Kind, Needs, Row, Task};
use tables::{IntoArray, Schema, Type};

use fit::Fitted;
use source::Source;

const CHECK: Schema = Schema {
    name: "check",
    about: "How well the fitted wall and the grid's von Mises stress, clear of the clamps, stand for the source's",
    columns: &[
        Type::Text.column("figure", ""),
        Type::Float64.column("source", ""),
        Type::Float64.column("imported", ""),
        Type::Float64.column("difference_pct", "%"),
    ],
};

/// Puts one solved aortic wall, from an `.xplt` or `.vtu` file, on the reference grid. The wall is an open tube of
/// solid elements, and its row has `pressure_mmhg`, `mu_kpa`, `k1_kpa`, `k2` and `kappa`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// It may hold `{{ column }}`.
    file: String,
    /// Of the file's mesh and displacement.
    length_unit: LengthUnit,
    /// Of the file's stress.
    stress_unit: StressUnit,
    /// The pressure that the undeformed mesh already bears: 0 unless the model was prestrained.
    reference_mmhg: f64,
    /// From the hoop direction.
    fibre_angle_deg: f64,
    /// The tissue's bulk modulus.
    bulk_mpa: f64,
    /// The column with the time of the state to take from a plot file. The default is the last state.
    time_column: Option<String>,
    /// The column with the mean von Mises stress that the source's authors published, in kPa.
    published_column: Option<String>,
    /// The name of that variable, if it is not `displacement`.
    displacement: Option<String>,
    /// The name of the Cauchy stress, if it is not `stress`.
    stress: Option<String>,
    /// A case is left out if a figure of its stress moves by more than this.
    #[serde(default = "tolerance_pct")]
    tolerance_pct: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum LengthUnit {
    Mm = 1,
    Cm = 10,
    M = 1000,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
enum StressUnit {
    Pa = 1,
    #[serde(rename = "kPa")]
    Kpa = 1000,
    #[serde(rename = "MPa")]
    Mpa = 1_000_000,
}

fn tolerance_pct() -> f64 {
    3.0
}

impl Kind for Import {
    const NAME: &str = "aorta-import";
    const TABLES: &[&Schema] = tables::schemas![&[&CHECK], STANDARD_TABLES];

    fn needs(&self, _: &Path) -> Result<Needs, Invalid> {
        Invalid::unless(self.reference_mmhg >= 0.0, "reference_mmhg", "0 or more")?;
        Invalid::unless(self.bulk_mpa > 0.0, "bulk_mpa", "above 0")?;
        let mut needs = Needs { memory_mb: 300, ..Needs::default() };
        template::declare_files("file", std::slice::from_ref(&self.file), &mut needs)?;
        needs.read_columns("for_each", Tissue::COLUMNS.into_iter().chain(["pressure_mmhg"]));
        needs.read_columns("time_column", &self.time_column);
        needs.read_columns("published_column", &self.published_column);
        Ok(needs)
    }

    fn row_files(&self, row: &Row) -> Result<Vec<String>> {
        template::row_files(std::slice::from_ref(&self.file), row)
    }

    fn run(&self, task: &dyn Task) -> Result<()> {
        let name = template::fill_path(&self.file, task.row())?;
        self.import(task, &name).context(name)
    }
}

impl Import {
    fn import(&self, task: &dyn Task, name: &str) -> Result<()> {
        let row = task.row();
        let (tissue, pressure) = (
            Tissue::from_row(row, 1000.0 * self.bulk_mpa, self.fibre_angle_deg, self.reference_mmhg)?,
            row.number("pressure_mmhg")?,
        );
        ensure!(pressure > 0.0, "`pressure_mmhg` must be above 0");
        let time = self.time_column.as_ref().map(|column| row.number(column)).transpose()?;
        let variables =
            [self.displacement.as_deref().unwrap_or("displacement"), self.stress.as_deref().unwrap_or("stress")];
        let source = Source::read(task, name, time, variables)?
            .scaled(f64::from(self.length_unit as u32), f64::from(self.stress_unit as u32) / 1000.0);
        let fitted = Fitted::of(&source.mesh)?;
        let (diameter, laplace) = (
            2.0 * fitted.wall.mean_radius(),
            aorta::laplace_kpa(pressure, fitted.wall.mean_radius(), fitted.wall.thickness_mm),
        );
        ensure!((10.0..=150.0).contains(&diameter), "its lumen would be {diameter:.3} mm wide; check `length_unit`");

        let locate = |points: &[DVec3]| points.iter().map(|&point| fitted.locate(point)).collect::<Vec<Place>>();
        let (nodes, samples) = (locate(&source.node_points), locate(&source.stress_points));
        let own: Vec<(Place, f64)> = samples
            .iter()
            .zip(&source.stresses)
            .map(|(place, stress)| (*place, mesh::von_mises(stress)))
            .filter(|(place, _)| grid::clear_of_clamps(*place))
            .collect();
        let standard = Standard::recover(
            (fitted.wall.clone(), tissue, vec![pressure]),
            (nodes, &[source.displacements]),
            (samples, &[source.stresses]),
            fitted.cell_mm,
        )?;
        let theirs: Vec<f64> = own.iter().map(|(_, value)| *value).collect();
        let ours: Vec<f64> =
            own.iter().map(|(place, _)| grid::von_mises(&grid::interpolate(&standard.fields[0], *place))).collect();
        ensure!(
            (0.1..10.0).contains(&(dense::mean(&theirs) / laplace)),
            "its mean stress would be {:.3e} kPa where Laplace's law gives {laplace:.0}; check `stress_unit`",
            dense::mean(&theirs)
        );

        let mut figures = vec![("mean von Mises (kPa)", dense::mean(&theirs), dense::mean(&ours))];
        figures.extend(
            [("median von Mises (kPa)", 0.5), ("90th percentile of von Mises (kPa)", 0.9)]
                .map(|(name, share)| (name, dense::quantile(&theirs, share), dense::quantile(&ours, share))),
        );
        if let Some(column) = &self.published_column {
            figures.push(("published mean von Mises (kPa)", row.number(column)?, dense::mean(&ours)));
        }
        let differences: Vec<f64> = figures.iter().map(|(_, theirs, ours)| 100.0 * (ours / theirs - 1.0)).collect();
        if let Some(((figure, theirs, ours), _)) = figures
            .iter()
            .zip(&differences)
            .find(|(_, difference)| difference.is_nan() || difference.abs() > self.tolerance_pct)
        {
            return Err(Diverged(format!(
                "the {figure} is {theirs:.1}, but {ours:.1} on the grid: more than {}% apart",
                self.tolerance_pct
            ))
            .into());
        }
        standard.write(task)?;
        let names = figures.iter().map(|figure| figure.0).collect::<Vec<_>>().into_array();
        let numbers = [
            figures.iter().map(|figure| figure.1).collect(),
            figures.iter().map(|figure| figure.2).collect(),
            differences,
        ];
        task.write_columns(&CHECK, [names].into_iter().chain(numbers.map(IntoArray::into_array)))
    }
}
