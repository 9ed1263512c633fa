//! The page of one assessed aorta.

use anyhow::{Context, Result};
use aorta::grid;
use aorta_assess::{Assessment, Corner, Face, Facts, Measurement, Scenario, Station, SurrogateError, ZoneStress};
use glam::{DAffine3, DMat3, DVec3};
use records::Record;
use serde_json::json;
use stage::Artifacts;
use tables::{Column, Table};

use crate::Finding;
use crate::page::{Page, short};

/// The outputs of one case's tasks.
pub struct Assessed<'a> {
    pub case: String,
    /// Of `aorta-measure`.
    pub measured: Box<dyn Artifacts + 'a>,
    /// Of `aorta-assess`, or why there are none.
    pub solved: Result<Box<dyn Artifacts + 'a>, String>,
    /// The ingredients of their keys.
    pub provenance: Vec<(String, String)>,
}

/// The row of a table that has one.
pub fn only<R: Record>(outputs: &dyn Artifacts) -> Result<R> {
    R::read(outputs)?.pop().with_context(|| format!("the table `{}` is empty", R::SCHEMA.name))
}

impl Assessed<'_> {
    pub fn page(&self) -> Result<String> {
        let (mut page, mut findings) = (Page::default(), self.findings()?);
        let (measurement, stations) = (only::<Measurement>(&*self.measured)?, Station::read(&*self.measured)?);
        let (view, segment) = (view(&stations, &measurement), findings.pop());
        let mut threshold_mm = None;
        match &self.solved {
            Err(refusal) => _ = page.text("p.failed", &format!("Not assessed: {refusal}.")),
            Ok(solved) => {
                let assessment: Assessment = only(&**solved)?;
                page.within("div.pair", |pair| findings.iter().for_each(|finding| card(pair, finding)));
                wall(page.text("h2", "Wall stress"), &**solved, view, assessment.pressure_mmhg)?;
                threshold_mm = Some(assessment.threshold_mm);
            }
        }
        page.text("h2", "The segment");
        segment.iter().for_each(|segment| card(&mut page, segment));
        let place = |point: DVec3| view.transform_point3(point).to_array().map(short);
        let data = json!({
            "corners": Corner::read(&*self.measured)?.iter().flat_map(|at| place(glam::vec3(at.x, at.y, at.z).into())).collect::<Vec<_>>(),
            "faces": Face::read(&*self.measured)?.iter().flat_map(|face| [face.a, face.b, face.c]).collect::<Vec<_>>(),
            "stations": stations.iter().map(|at| (short(at.along_mm), at.diameter_mm.map(short), place(centre(at)))).collect::<Vec<_>>(),
            "ends": [measurement.start_mm, measurement.end_mm],
            "threshold": threshold_mm,
        });
        let caption = "The surface as it was read, with the centreline and the chosen segment in orange. The diameter is the \
                       longest chord across the lumen; it has gaps at branches and open ends.";
        page.figure("segment", "Centreline and diameter", caption, &data);
        if let Ok(solved) = &self.solved {
            tables(&mut page, &**solved)?;
        }
        page.text("h2", "Provenance").terms(self.provenance.iter().map(|(name, value)| (name.as_str(), value.clone())));
        Ok(page.finish(&self.case, "Assessment of an ascending aorta"))
    }
}

fn card(page: &mut Page, finding: &Finding) {
    page.within("section.card", |card| {
        card.text("h3", &finding.title).text("p.headline", &finding.headline);
        finding.details.iter().for_each(|detail| _ = card.text("p", detail));
    });
}

fn centre(station: &Station) -> DVec3 {
    DVec3::new(station.x, station.y, station.z)
}

/// Puts the segment's middle at the origin, its flow upwards, and its outer curve on the left.
fn view(stations: &[Station], found: &Measurement) -> DAffine3 {
    let at = |along_mm: f64| {
        centre(&stations[stations.partition_point(|station| station.along_mm < along_mm).min(stations.len() - 1)])
    };
    let (start, end) = (found.start_mm.unwrap_or(0.0), found.end_mm.unwrap_or(stations[stations.len() - 1].along_mm));
    let (middle, up) = (at(start.midpoint(end)), (at(end) - at(start)).normalize_or(DVec3::Y));
    let right = (at(start) - middle).reject_from_normalized(up).normalize_or(up.any_orthonormal_vector());
    DAffine3::from_mat3_translation(DMat3::from_cols(right, up, right.cross(up)), middle).inverse()
}

fn wall(page: &mut Page, solved: &dyn Artifacts, view: DAffine3, pressure_mmhg: f64) -> Result<()> {
    let (standard, zones) = (aorta::Standard::read(solved)?, ZoneStress::read(solved)?);
    let lumen = (0..grid::POINTS)
        .step_by(grid::THROUGH)
        .map(|point| view.transform_point3(standard.wall.point(grid::place(point))));
    let load = |(&pressure, field): (&f64, &Vec<grid::Values>)| {
        let highest = |column: &[grid::Values]| short(column.iter().map(grid::von_mises).fold(0.0, f64::max));
        let own = zones.iter().filter(|zone| zone.pressure_mmhg == pressure);
        json!({
            "pressure": pressure,
            "stress": field.chunks(grid::THROUGH).map(highest).collect::<Vec<_>>(),
            "zones": own.map(|zone| (zone.zone.replace('_', " "), short(zone.mean_kpa), short(zone.peak_kpa))).collect::<Vec<_>>(),
        })
    };
    let data = json!({
        "around": grid::AROUND,
        "points": lumen.flat_map(|point| point.to_array().map(short)).collect::<Vec<_>>(),
        "length": standard.wall.length(),
        "loads": standard.pressures_mmhg.iter().zip(&standard.fields).map(load).collect::<Vec<_>>(),
        "pressure": pressure_mmhg,
    });
    let caption = "The highest von Mises stress through the wall, on the lumen as it was imaged. Blood flows upwards; drag to turn it. \
                   The ends are clamped, so peaks and zones leave out 5% of the length at each. Sectors are counted from the outer curve.";
    page.figure("wall", "Stress map and zones", caption, &data);
    Ok(())
}

fn tables(page: &mut Page, solved: &dyn Artifacts) -> Result<()> {
    let (facts, table) = (only::<Facts>(solved)?, solved.table(Facts::SCHEMA.name)?);
    let columns: Vec<&Column> = table.columns().iter().filter(|column| column.is_numeric()).collect();
    let each = |name: &str, text: &dyn Fn(&Column) -> String| {
        Column::new(name, columns.iter().map(|column| text(column)).collect::<Vec<_>>())
    };
    let source = |name: &str| {
        if facts.is_assumed(name) {
            "assumed"
        } else if name == "diameter_mm" {
            "measured"
        } else {
            "given"
        }
    };
    let value = |column: &Column| match column.unit.as_deref() {
        None => if column.cell(0).number() == Some(0.0) { "no" } else { "yes" }.to_owned(),
        Some(unit) => {
            format!("{} {}", short(column.cell(0).number().unwrap_or(f64::NAN)), unit.trim_start_matches('1'))
        }
    };
    let listed = Table::new(vec![
        each("fact", &|column| column.name.clone()),
        each("value", &value),
        each("source", &|column| source(&column.name).into()),
    ])?;
    page.text("h2", "What was given, and what assumed").table_with(&listed, usize::MAX, |cell, row, column| {
        (column == "source" && facts.is_assumed(&columns[row].name)).then(|| cell.text("mark", "assumed")).is_some()
    });
    page.text("h2", "The range of peak stress").table(&solved.table(Scenario::SCHEMA.name)?, usize::MAX);
    let errors = solved.table(SurrogateError::SCHEMA.name)?;
    if errors.rows() > 0 {
        page.text("h2", "The surrogate's error").table(&errors, usize::MAX);
    }
    Ok(())
}
