//! A deck's materials, as lists of solids.

use anyhow::Result;
use mechanics::tensor::{IDENTITY, Matrix};
use mechanics::{Law, Timed, Volumetric};

use super::control::Curves;
use super::xml::Tag;

const NESTING_LIMIT: usize = 8;

pub enum Prestrain<'a> {
    Uniform(Matrix<f64>),
    /// The element that names an `<ElementData>`.
    Mapped(Tag<'a>),
}

pub fn solids<'a>(tag: Tag<'a>, curves: &Curves, depth: usize) -> Result<Vec<(Law, Option<Prestrain<'a>>)>> {
    if depth > NESTING_LIMIT {
        return Err(tag.error(format!("materials are limited to {NESTING_LIMIT} levels")));
    }
    match tag.attributes(&["id", "name", "type"])?.attribute("type")? {
        "solid mixture" => {
            tag.containing(&["density", "solid"])?.required("solid")?;
            let parts =
                tag.children().filter(|child| child.name() == "solid").map(|solid| solids(solid, curves, depth + 1));
            Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        }
        "prestrain elastic" => {
            let gradient = tag.containing(&["density", "elastic", "prestrain"])?.child("prestrain");
            let inner = solids(tag.required("elastic")?, curves, depth + 1)?.into_iter();
            let strain = |(law, own)| match own {
                None => Ok((law, gradient.map(prestrain).transpose()?)),
                Some(_) => Err(tag.unsupported("a prestrain inside a prestrain")),
            };
            inner.map(strain).collect()
        }
        _ => Ok(vec![(law(tag, curves)?, None)]),
    }
}

fn prestrain(tag: Tag) -> Result<Prestrain> {
    if tag.attribute("type")? != "prestrain gradient" {
        return Err(tag.refuse());
    }
    if tag.containing(&["F0", "ramp"])?.number("ramp")?.is_some_and(|ramp| ramp != 1.0) {
        return Err(tag.unsupported("a prestrain <ramp> other than 1"));
    }
    let Some(gradient) = tag.child("F0") else { return Ok(Prestrain::Uniform(IDENTITY)) };
    match gradient.attributes(&["type"])?.node.attribute("type") {
        Some("map") => Ok(Prestrain::Mapped(gradient)),
        None => Ok(Prestrain::Uniform(matrix(gradient)?)),
        Some(_) => Err(gradient.refuse()),
    }
}

/// A deformation gradient, row by row.
pub fn matrix(tag: Tag) -> Result<Matrix<f64>> {
    let [a, b, c, d, e, f, g, h, i] = tag.numbers()?;
    let matrix = [[a, b, c], [d, e, f], [g, h, i]];
    if mechanics::tensor::determinant(&matrix) > 0.0 {
        Ok(matrix)
    } else {
        Err(tag.error("this prestrain turns the material inside out"))
    }
}

fn law(tag: Tag, curves: &Curves) -> Result<Law> {
    let parameter = |name: &str, allowed: fn(f64) -> bool, range: &str| -> Result<Timed> {
        let child = tag.required(name)?;
        let value = curves.timed(child)?;
        let factors =
            value.curve.as_ref().map_or(vec![1.0], |curve| curve.points.iter().map(|point| point[1]).collect());
        if factors.iter().all(|factor| allowed(factor * value.scale)) {
            Ok(value)
        } else {
            Err(child.error(format!("<{name}> must be {range}")))
        }
    };
    let modulus = |name| parameter(name, |x| x >= 0.0, "0 or more");
    match tag.attribute("type")? {
        "Holzapfel-Gasser-Ogden" => {
            tag.containing(&["density", "k", "pressure_model", "c", "k1", "k2", "kappa", "gamma"])?;
            let volumetric = match tag.word("pressure_model")? {
                Some("default" | "0") => Volumetric::Logarithmic,
                Some("Abaqus" | "2") => Volumetric::Quadratic,
                None | Some("NIKE3D" | "1" | "Abaqus (GOH)" | "3") => Volumetric::Mixed,
                Some(other) => return Err(tag.unsupported(format!("the pressure model `{other}`"))),
            };
            Ok(Law::Hgo {
                mu: modulus("c")?,
                k1: modulus("k1")?,
                k2: modulus("k2")?,
                kappa: parameter("kappa", |x| (0.0..=1.0 / 3.0).contains(&x), "from 0 to 1/3")?,
                bulk: parameter("k", |x| x > 0.0, "above 0")?,
                volumetric,
                fibre_angle_deg: tag.required("gamma")?.attributes(&[])?.numbers::<1>()?[0],
            })
        }
        "neo-Hookean" => {
            tag.containing(&["density", "E", "v"])?;
            Ok(Law::NeoHookean {
                young: modulus("E")?,
                poisson: parameter("v", |x| x > -1.0 && x < 0.5, "between -1 and 0.5")?,
            })
        }
        other => Err(tag.unsupported(format!("the material \"{other}\""))),
    }
}
