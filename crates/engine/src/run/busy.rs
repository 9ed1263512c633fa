//! When a stage had tasks running, in bounded space.

/// Past twice this many spans, the shortest gaps are closed until this many are left.
const SPANS: usize = 64;

#[derive(Default)]
pub struct Busy(Vec<[f64; 2]>);

impl Busy {
    /// No span ends before the one that was added last.
    pub fn add(&mut self, [mut start, end]: [f64; 2]) {
        while let Some([earlier, _]) = self.0.pop_if(|last| last[1] >= start) {
            start = start.min(earlier);
        }
        self.0.push([start, end]);
        if self.0.len() > 2 * SPANS {
            let mut gaps: Vec<f64> = self.0.windows(2).map(|pair| pair[1][0] - pair[0][1]).collect();
            let longest_closed = *gaps.select_nth_unstable_by(SPANS, f64::total_cmp).1;
            self.0.dedup_by(|next, last| (next[0] - last[1] <= longest_closed).then(|| last[1] = next[1]).is_some());
        }
    }

    pub fn spans(&self) -> Vec<[f32; 2]> {
        self.0.iter().map(|span| span.map(|seconds| seconds as f32)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlaps_merge_and_a_long_pause_outlasts_many_short_ones() {
        let mut busy = Busy::default();
        [[0.0, 1.0], [2.0, 3.0], [0.5, 4.0]].into_iter().for_each(|span| busy.add(span));
        assert_eq!(busy.spans(), [[0.0, 4.0]]);
        (100..10_000).map(f64::from).for_each(|start| busy.add([start, start + 0.5]));
        let spans = busy.spans();
        assert!(spans.len() <= 2 * SPANS && spans[0] == [0.0, 4.0] && spans[spans.len() - 1][1] == 9999.5);
    }
}
