//! The axis of the glottis, and its edges at the stations along that.

use voice::STATIONS;

/// Each frame's number, rising, with its opening.
pub type Outlines = Vec<(usize, Vec<Patch>)>;

/// A piece of the opening, in pixels.
pub struct Patch {
    /// To the right in the image, and down.
    pub at: [f64; 2],
    /// Along the glottis.
    pub length: f64,
    pub width: f64,
}

pub struct Midline {
    centre: [f64; 2],
    /// From straight down the image towards its right, within a quarter turn.
    pub angle: f64,
    /// Where the opening starts and ends along it.
    ends: [f64; 2],
}

impl Midline {
    /// The principal axis of all frames' openings together. None if they are all shut.
    pub fn of(outlines: &Outlines) -> Option<Self> {
        let patches = || outlines.iter().flat_map(|(_, patches)| patches);
        let sum = |of: &dyn Fn([f64; 2]) -> f64| patches().map(|p| p.length * p.width * of(p.at)).sum::<f64>();
        patches().next()?;
        let centre = [0, 1].map(|axis| sum(&|at| at[axis]) / sum(&|_| 1.0));
        let [xx, xy, yy] = [(0, 0), (0, 1), (1, 1)].map(|(i, j)| sum(&|at| (at[i] - centre[i]) * (at[j] - centre[j])));
        let mut line = Self { centre, angle: (2.0 * xy).atan2(yy - xx) / 2.0, ends: [0.0; 2] };
        for patch in patches() {
            let [along, _] = line.place(patch);
            line.ends = [line.ends[0].min(along - patch.length / 2.0), line.ends[1].max(along + patch.length / 2.0)];
        }
        Some(line)
    }

    pub fn length(&self) -> f64 {
        self.ends[1] - self.ends[0]
    }

    /// The mean edges of each station's stretch, each measured towards its own side.
    pub fn edges(&self, patches: &[Patch]) -> [[f64; 2]; STATIONS] {
        let (stretch, mut sums) = (self.length() / STATIONS as f64, [[0.0; 2]; STATIONS]);
        for patch in patches {
            let [along, across] = self.place(patch);
            let [from, to] = [-0.5, 0.5].map(|side| (along + side * patch.length - self.ends[0]) / stretch);
            for (station, [width, moment]) in sums.iter_mut().enumerate().take(to as usize + 1).skip(from as usize) {
                let part = patch.width * (to.min(station as f64 + 1.0) - from.max(station as f64));
                (*width, *moment) = (*width + part, *moment + part * across);
            }
        }
        sums.map(
            |[width, moment]| {
                if width > 0.0 { [-1.0, 1.0].map(|side| width / 2.0 + side * moment / width) } else { [0.0; 2] }
            },
        )
    }

    /// Along the line, and across it to the image's right.
    fn place(&self, patch: &Patch) -> [f64; 2] {
        let ((sin, cos), [x, y]) = (self.angle.sin_cos(), [0, 1].map(|axis| patch.at[axis] - self.centre[axis]));
        [x * sin + y * cos, x * cos - y * sin]
    }
}
