//! Lines and points against two axes.

use serde::Serialize;

use crate::page::{Page, short};

/// A longer series is thinned evenly.
const POINTS_SHOWN: usize = 2000;

#[derive(Default, Serialize)]
pub struct Chart {
    /// With its unit, like `y`.
    pub x: String,
    pub y: String,
    pub log_x: bool,
    pub log_y: bool,
    pub series: Vec<Series>,
    /// Levels of `y`, each with its label.
    pub rules: Vec<(f64, String)>,
}

#[derive(Serialize)]
pub struct Series {
    name: String,
    joined: bool,
    points: Vec<[f64; 2]>,
}

impl Chart {
    pub fn new(x: &str, y: &str) -> Self {
        Self { x: x.into(), y: y.into(), ..Self::default() }
    }

    pub fn line(&mut self, name: &str, points: impl IntoIterator<Item = [f64; 2]>) -> &mut Self {
        self.add(name, true, points.into_iter().collect())
    }

    pub fn dots(&mut self, name: &str, points: impl IntoIterator<Item = [f64; 2]>) -> &mut Self {
        self.add(name, false, points.into_iter().collect())
    }

    fn add(&mut self, name: &str, joined: bool, mut points: Vec<[f64; 2]>) -> &mut Self {
        points.retain(|&[x, y]| (x + y).is_finite() && (x > 0.0 || !self.log_x) && (y > 0.0 || !self.log_y));
        if !points.is_empty() {
            let points = points.iter().step_by(points.len().div_ceil(POINTS_SHOWN)).map(|&[x, y]| [x, short(y)]);
            self.series.push(Series { name: name.into(), joined, points: points.collect() });
        }
        self
    }

    /// Unless it is empty.
    pub fn draw(&self, page: &mut Page, title: &str, caption: &str) {
        if !self.series.is_empty() {
            page.figure("chart", title, caption, &serde_json::json!(self));
        }
    }
}
