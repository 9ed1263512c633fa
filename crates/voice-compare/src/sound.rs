//! The glottis as a monopole in free air: p = ρ / (4 π r) dQ/dt.

use std::f64::consts::PI;
use std::io::Cursor;

use anyhow::Result;
use matrices::{Matrix, product};
use voice::Motion;

const SAMPLE_RATE: u32 = 48_000;
const CUTOFF_HZ: f64 = 20_000.0;
const REFERENCE_PA: f64 = 2e-5;
const SPEED_M_PER_S: f64 = 343.0;

pub struct Sound {
    frequency_hz: f64,
    air_kg_per_m3: f64,
    /// The Fourier series of the pressure at 1 m, in Pa, as one row.
    series: Matrix,
}

pub fn level_db(rms_pa: f64) -> f64 {
    20.0 * (rms_pa / REFERENCE_PA).log10()
}

impl Sound {
    /// From the flow at even phases of one cycle.
    pub fn of(flow_ml_per_s: &[f64], frequency_hz: f64, air_kg_per_m3: f64) -> Self {
        let harmonics = ((CUTOFF_HZ / frequency_hz) as usize).min((flow_ml_per_s.len() - 1) / 2);
        let flow = Motion::series_of(matrices::column(flow_ml_per_s).transpose(), harmonics);
        // A mL/s in each ms is 0.001 m³/s².
        let series = Motion::rate_of(flow.as_ref(), frequency_hz) * (1e-3 * air_kg_per_m3 / (4.0 * PI));
        Self { frequency_hz, air_kg_per_m3, series }
    }

    /// At 1 m.
    pub fn level_db(&self) -> f64 {
        level_db(self.series.norm_l2())
    }

    pub fn power_mw(&self) -> f64 {
        1e3 * 4.0 * PI * self.series.squared_norm_l2() / (self.air_kg_per_m3 * SPEED_M_PER_S)
    }

    /// One second in 16 bits, with its peak at half of full scale and 10 ms of fade at either end.
    pub fn wav(&self) -> Result<Vec<u8>> {
        let phases: Vec<f64> =
            (0..SAMPLE_RATE).map(|at| f64::from(at) * self.frequency_hz / f64::from(SAMPLE_RATE)).collect();
        let pressures = product(self.series.as_ref(), voice::waves(self.series.ncols() / 2, &phases).as_ref());
        let (gain, mut bytes) = (16384.0 / pressures.norm_max(), Cursor::new(vec![]));
        let format = hound::WavSpec {
            channels: 1,
            sample_rate: SAMPLE_RATE,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let mut writer = hound::WavWriter::new(&mut bytes, format)?;
        for (pressure, at) in matrices::entries(pressures.as_ref()).zip(0..) {
            let fade = (100.0 * f64::from(at.min(SAMPLE_RATE - 1 - at)) / f64::from(SAMPLE_RATE)).min(1.0);
            writer.write_sample((gain * fade * pressure).round() as i16)?;
        }
        writer.finalize()?;
        Ok(bytes.into_inner())
    }
}
