//! One case on the reference grid, wherever it was solved.

use anyhow::{Result, ensure};
use mechanics::tensor::{Symmetric, Vector, apply, rotated};
use stage::{Artifacts, Task};
use tables::{IntoArray, Schema, Type};

use crate::grid::{self, Values};
use crate::{Place, Samples, Tissue, Wall, harmonics, recover};

pub const STANDARD_TABLES: &[&Schema] = &[&SUMMARY, &FIELDS, &GRID, &HARMONICS, &Wall::SCHEMA, &Tissue::SCHEMA];

const SUMMARY: Schema = Schema {
    name: "summary",
    about: "For each pressure, means over the grid and the peak clear of the clamps",
    columns: &[
        Type::Float64.column("pressure_mmhg", "mmHg"),
        Type::Float64.column("mean_von_mises_kpa", "kPa"),
        Type::Float64.column("peak_von_mises_kpa", "kPa"),
        Type::Float64.column("mean_displacement_mm", "mm"),
        Type::Float64.column("harmonics_error_mm", "mm"),
    ],
};

const FIELDS: Schema = Schema {
    name: "fields",
    about: "Displacement and Cauchy stress at each pressure and point, in the given shape's hoop, axial and radial frame",
    columns: &[
        Type::Float64.column("pressure_mmhg", "mmHg"),
        Type::Int64.column("point", ""),
        Type::Float32.column("u_hoop", "mm"),
        Type::Float32.column("u_axial", "mm"),
        Type::Float32.column("u_radial", "mm"),
        Type::Float32.column("s_hoop", "kPa"),
        Type::Float32.column("s_axial", "kPa"),
        Type::Float32.column("s_radial", "kPa"),
        Type::Float32.column("s_hoop_axial", "kPa"),
        Type::Float32.column("s_axial_radial", "kPa"),
        Type::Float32.column("s_hoop_radial", "kPa"),
    ],
};

const GRID: Schema = Schema {
    name: "grid",
    about: "The 64 x 32 x 3 points of the reference grid in this wall",
    columns: &[
        Type::Int64.column("point", ""),
        Type::Float32.column("around", "rad"),
        Type::Float32.column("along", "1"),
        Type::Float32.column("through", "1"),
        Type::Float32.column("x", "mm"),
        Type::Float32.column("y", "mm"),
        Type::Float32.column("z", "mm"),
    ],
};

const HARMONICS: Schema = Schema {
    name: "harmonics",
    about: "The lumen's radius as 169 real spherical harmonics",
    columns: &[
        Type::Int64.column("degree", ""),
        Type::Int64.column("order", ""),
        Type::Float64.column("coefficient", "mm"),
    ],
};

#[derive(Clone, Debug)]
pub struct Standard {
    pub wall: Wall,
    pub tissue: Tissue,
    pub pressures_mmhg: Vec<f64>,
    /// For each pressure, each point of the grid.
    pub fields: Vec<Vec<Values>>,
}

impl Standard {
    /// From displacements and stresses in x, y and z, each with its places and one list for each
    /// pressure. `cell_mm` is the mesh's size in the wall's surface.
    pub fn recover(
        (wall, tissue, pressures_mmhg): (Wall, Tissue, Vec<f64>),
        (nodes, displacements): (Vec<Place>, &[Vec<Vector<f64>>]),
        (elements, stresses): (Vec<Place>, &[Vec<Symmetric<f64>>]),
        cell_mm: f64,
    ) -> Result<Self> {
        let frames =
            |places: &[Place]| places.iter().map(|&place| wall.frame(place).to_cols_array_2d()).collect::<Vec<_>>();
        let local = frames(&nodes)
            .into_iter()
            .enumerate()
            .flat_map(|(node, frame)| displacements.iter().flat_map(move |all| apply(&frame, &all[node])));
        let displacement =
            recover(&wall, &Samples { values: local.collect(), places: nodes, reach_mm: 1.2 * cell_mm })?;
        // Single elements scatter about their cell's mean, so stress is averaged over more.
        let local = frames(&elements)
            .into_iter()
            .enumerate()
            .flat_map(|(element, frame)| stresses.iter().flat_map(move |all| rotated(&all[element], &frame)));
        let stress = recover(&wall, &Samples { values: local.collect(), places: elements, reach_mm: 1.8 * cell_mm })?;
        let count = pressures_mmhg.len();
        let values = |row: usize| {
            std::array::from_fn(
                |index| if index < 3 { displacement[3 * row + index] } else { stress[6 * row + index - 3] } as f32,
            )
        };
        let fields = (0..count)
            .map(|pressure| (0..grid::POINTS).map(|point| values(point * count + pressure)).collect())
            .collect();
        Ok(Self { wall, tissue, pressures_mmhg, fields })
    }

    pub fn write(&self, task: &dyn Task) -> Result<()> {
        let encoding = harmonics::encode(&self.wall);
        let von_mises: Vec<Vec<f64>> =
            self.fields.iter().map(|field| field.iter().map(grid::von_mises).collect()).collect();
        let moved = |field: &Vec<Values>| {
            field.iter().map(|&[a, b, c, ..]| f64::from(a * a + b * b + c * c).sqrt()).sum::<f64>()
                / grid::POINTS as f64
        };
        task.write_columns(
            &SUMMARY,
            [
                self.pressures_mmhg.clone(),
                von_mises.iter().map(|values| dense::mean(values)).collect(),
                von_mises.iter().map(|values| grid::peak(values)).collect(),
                self.fields.iter().map(moved).collect(),
                vec![encoding.rms_error_mm; self.fields.len()],
            ]
            .map(IntoArray::into_array),
        )?;

        let points: Vec<i64> = (0..grid::POINTS as i64).collect();
        let pressures: Vec<f64> = self.pressures_mmhg.iter().flat_map(|&pressure| [pressure; grid::POINTS]).collect();
        let component =
            |index: usize| self.fields.iter().flatten().map(|values| values[index]).collect::<Vec<f32>>().into_array();
        task.write_columns(
            &FIELDS,
            [pressures.into_array(), points.repeat(self.fields.len()).into_array()]
                .into_iter()
                .chain((0..9).map(component)),
        )?;

        let row = |place: Place| [[place.around, place.along, place.through], self.wall.point(place).to_array()];
        let rows: Vec<_> = (0..grid::POINTS).map(grid::place).map(row).collect();
        let coordinate =
            |index: usize| rows.iter().map(|row| row.as_flattened()[index] as f32).collect::<Vec<f32>>().into_array();
        task.write_columns(&GRID, [points.into_array()].into_iter().chain((0..6).map(coordinate)))?;

        let (degrees, orders): (Vec<i64>, Vec<i64>) =
            (0..=harmonics::DEGREE as i64).flat_map(|l| (-l..=l).map(move |m| (l, m))).unzip();
        task.write_columns(
            &HARMONICS,
            [degrees.into_array(), orders.into_array(), encoding.coefficients.to_vec().into_array()],
        )?;
        self.wall.write(task)?;
        self.tissue.write(task)
    }

    pub fn read(outputs: &dyn Artifacts) -> Result<Self> {
        let table = outputs.table(FIELDS.name)?;
        ensure!(table.rows() % grid::POINTS == 0, "these fields are not on the reference grid");
        let rows = table.vectors::<9>(std::array::from_fn(|index| FIELDS.columns[index + 2].name))?;
        Ok(Self {
            wall: Wall::read(outputs)?,
            tissue: Tissue::read(outputs)?,
            pressures_mmhg: table.column("pressure_mmhg")?.numbers()?.into_iter().step_by(grid::POINTS).collect(),
            fields: rows
                .chunks(grid::POINTS)
                .map(|field| field.iter().map(|row| row.map(|value| value as f32)).collect())
                .collect(),
        })
    }

    pub fn read_harmonics(outputs: &dyn Artifacts) -> Result<Vec<f64>> {
        Ok(outputs.table(HARMONICS.name)?.column("coefficient")?.numbers()?)
    }
}
