//! A von Mises stress field as a few numbers. Like peak stress, they leave out the clamped ends.

use std::ops::Range;

use aorta::grid::{self, ALONG, AROUND, THROUGH};
use aorta::{Wall, zone};
use glam::DVec3;

/// The zones of [`zone::NAMES`], in words.
pub const ZONES: [&str; 8] = [
    "greater curvature",
    "anterior wall",
    "left wall",
    "lesser curvature",
    "posterior wall",
    "right wall",
    "sinotubular junction",
    "middle segment",
];
const SECTORS: usize = 6;
const STATISTICS: [&str; 5] = ["mean_kpa", "p95_kpa", "max_kpa", "cv", "gradient_kpa_per_mm"];
const MAXIMUM: usize = 2;
/// The raw samples lie on the wall's two faces, at so many places around and along.
const SAMPLES: [usize; 2] = [16, 8];

/// The paper's 42 tokens are the first two groups. The others stand in for `Zones` in its variants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    Zones,
    /// Peak stress over strength, and Laplace's stress over the peak.
    Ratios,
    Global,
    Raw,
}

/// Every group, in order.
#[derive(Clone, Debug)]
pub struct MechTokens(pub Vec<f32>);

/// The points of the reference grid in one wall.
pub struct Surface {
    points: Vec<DVec3>,
    /// Those clear of the clamps, and those of them in each zone.
    kept: Vec<usize>,
    zones: [Vec<usize>; 8],
    thickness_mm: f64,
}

impl Group {
    pub fn range(self) -> Range<usize> {
        match self {
            Self::Zones => 0..40,
            Self::Ratios => 40..42,
            Self::Global => 42..47,
            Self::Raw => 47..MechTokens::COUNT,
        }
    }
}

impl MechTokens {
    pub const COUNT: usize = 303;

    pub fn names() -> Vec<String> {
        let of = |region: &'static str| STATISTICS.map(|statistic| format!("{region}_{statistic}"));
        let ratios = ["stress_to_strength", "laplace_to_peak"].map(str::to_owned);
        let raw = (0..Group::Raw.range().len()).map(|sample| format!("sample_{sample:03}_kpa"));
        zone::NAMES.into_iter().flat_map(of).chain(ratios).chain(of("global")).chain(raw).collect()
    }

    pub fn group(&self, group: Group) -> &[f32] {
        &self.0[group.range()]
    }

    pub fn peak_kpa(&self) -> f64 {
        self.group(Group::Global)[MAXIMUM].into()
    }

    pub fn mean_kpa(&self) -> f64 {
        self.group(Group::Global)[0].into()
    }

    pub fn ratio(&self) -> f64 {
        self.group(Group::Ratios)[0].into()
    }

    pub fn laplace_kpa(&self) -> f64 {
        f64::from(self.group(Group::Ratios)[1]) * self.peak_kpa()
    }

    pub fn zone_peak_kpa(&self, zone: usize) -> f64 {
        self.group(Group::Zones)[zone * STATISTICS.len() + MAXIMUM].into()
    }

    /// The sectors with the lowest peak and with the highest.
    pub fn extremes(&self) -> [usize; 2] {
        let mut sectors = Vec::from_iter(0..SECTORS);
        sectors.sort_by(|&a, &b| self.zone_peak_kpa(a).total_cmp(&self.zone_peak_kpa(b)));
        [sectors[0], sectors[SECTORS - 1]]
    }
}

impl Surface {
    pub fn new(wall: &Wall) -> Self {
        let kept: Vec<usize> = (0..grid::POINTS).filter(|&point| grid::clear_of_clamps(grid::place(point))).collect();
        Self {
            points: (0..grid::POINTS).map(|point| wall.point(grid::place(point))).collect(),
            zones: zone::points(grid::clear_of_clamps),
            kept,
            thickness_mm: wall.thickness_mm,
        }
    }

    /// `stress` has a value for each point of the grid.
    pub fn encode(&self, stress: &[f64], pressure_mmhg: f64, diameter_mm: f64, strength_kpa: f64) -> MechTokens {
        let global = self.statistics(stress, &self.kept);
        let laplace = aorta::laplace_kpa(pressure_mmhg, diameter_mm / 2.0, self.thickness_mm);
        let zones = self.zones.iter().flat_map(|points| self.statistics(stress, points));
        let raw = (0..Group::Raw.range().len()).map(|sample| stress[self.sample_point(sample)]);
        let all = zones.chain([global[MAXIMUM] / strength_kpa, laplace / global[MAXIMUM]]).chain(global).chain(raw);
        MechTokens(all.map(|value| value as f32).collect())
    }

    /// The mean square that is left when the field is rebuilt from `Zones`, `Global` and `Raw`: from a
    /// sector's mean plus its belt's effect, from the mean, and from the nearest sample.
    pub fn residuals(&self, stress: &[f64]) -> [f64; 3] {
        let mean = |points: &[usize]| dense::mean(&points.iter().map(|&point| stress[point]).collect::<Vec<_>>());
        let belt_of = |point: usize| (SECTORS..8).position(|belt| zone::holds(belt, grid::place(point))).unwrap_or(2);
        let outside: Vec<usize> = self.kept.iter().copied().filter(|&point| belt_of(point) == 2).collect();
        let (all, belts) = (mean(&self.kept), [mean(&self.zones[6]), mean(&self.zones[7]), mean(&outside)]);
        let mut sums = [0.0; 3];
        for (sector, points) in self.zones[..SECTORS].iter().map(|points| (mean(points), points)) {
            for &point in points {
                let rebuilt = [sector + belts[belt_of(point)] - all, all, self.nearest_sample(stress, point)];
                sums.iter_mut().zip(rebuilt).for_each(|(sum, value)| *sum += (stress[point] - value).powi(2));
            }
        }
        sums.map(|sum| sum / self.kept.len() as f64)
    }

    fn statistics(&self, stress: &[f64], points: &[usize]) -> [f64; 5] {
        let values: Vec<f64> = points.iter().map(|&point| stress[point]).collect();
        let (mean, spread) = (dense::mean(&values), dense::spread(&values));
        let steepest = points.iter().map(|&point| self.slope(stress, point)).fold(0.0, f64::max);
        [mean, dense::quantile(&values, 0.95), values.into_iter().fold(0.0, f64::max), spread / mean, steepest]
    }

    /// In the wall's surface, by central differences.
    fn slope(&self, stress: &[f64], point: usize) -> f64 {
        let ring = AROUND * THROUGH;
        let around = |step: usize| point / ring * ring + (point + step) % ring;
        let between = |a: usize, b: usize| (stress[a] - stress[b]) / self.points[a].distance(self.points[b]);
        between(around(THROUGH), around(ring - THROUGH)).hypot(between(point + ring, point - ring))
    }

    /// The first station clear of the clamps, and how many are.
    fn stations(&self) -> (usize, usize) {
        let first = self.kept[0] / (AROUND * THROUGH);
        (first, ALONG - 2 * first)
    }

    fn sample_point(&self, sample: usize) -> usize {
        let ([around, along], (first, count)) = (SAMPLES, self.stations());
        let station = first + (2 * (sample / 2 / around) + 1) * count / (2 * along);
        (station * AROUND + sample / 2 % around * (AROUND / around)) * THROUGH + sample % 2 * (THROUGH - 1)
    }

    /// Linear through the wall.
    fn nearest_sample(&self, stress: &[f64], point: usize) -> f64 {
        let ([around, along], (first, count), column) = (SAMPLES, self.stations(), point / THROUGH);
        let spoke = (column % AROUND * around + AROUND / 2) / AROUND % around;
        let sample = 2 * ((column / AROUND - first) * along / count * around + spoke);
        let [inner, outer] = [sample, sample + 1].map(|sample| stress[self.sample_point(sample)]);
        inner + (outer - inner) * grid::place(point).through
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn tube() -> Wall {
        Wall::new(|along| move |around: f64| DVec3::new(20.0 * around.cos(), 20.0 * around.sin(), 80.0 * along), 2.0)
    }

    fn field(value: impl Fn(aorta::Place) -> f64) -> Vec<f64> {
        (0..grid::POINTS).map(grid::place).map(value).collect()
    }

    #[test]
    fn a_known_field_has_its_known_tokens() {
        // Highest on the anterior wall, and rising by 1 kPa a millimetre along it.
        let stress = field(|place| 200.0 + 80.0 * place.along + 0.5 * (place.around - 60_f64.to_radians()).cos());
        let tokens = Surface::new(&tube()).encode(&stress, 120.0, 40.0, 1000.0);
        let named = |name: &str| f64::from(tokens.0[MechTokens::names().iter().position(|own| own == name).unwrap()]);
        assert_eq!((tokens.0.len(), MechTokens::names().len()), (MechTokens::COUNT, MechTokens::COUNT));
        assert!((tokens.peak_kpa() - grid::peak(&stress)).abs() < 1e-4 && (tokens.mean_kpa() - 240.0).abs() < 1e-3);
        assert!((named("stress_to_strength") - tokens.peak_kpa() / 1000.0).abs() < 1e-6);
        assert!((tokens.laplace_kpa() - 159.99).abs() < 0.01);
        assert!((named("mid_ascending_mean_kpa") - 240.0).abs() < 1e-3);
        assert!((named("posterior_gradient_kpa_per_mm") - 1.0).abs() < 0.01);
        assert!((named("global_cv") - 70.0 / 12_f64.sqrt() / 240.0).abs() < 1e-3);
        assert_eq!(tokens.extremes().map(|zone| ZONES[zone]), ["posterior wall", "anterior wall"]);
    }

    #[test]
    fn each_encoding_rebuilds_the_fields_that_it_can_hold() {
        let surface = Surface::new(&tube());
        let [zones, global, _] = surface.residuals(&field(|place| {
            100.0 + 30.0 * f64::from(zone::holds(2, place)) + 7.0 * f64::from(zone::holds(6, place))
        }));
        assert!(zones < 1e-18 && global > 100.0);
        let [zones, global, raw] = surface.residuals(&field(|place| 100.0 - 30.0 * place.through));
        assert!(raw < 1e-18 && (zones - 150.0).abs() < 1e-9 && (global - 150.0).abs() < 1e-9);
        let [_, global, raw] = surface.residuals(&field(|place| place.along + place.around.sin()));
        assert!(raw < 0.03 * global);
    }
}
