//! Telling the glottis from whatever else a segmentation marked.

/// A region is part of the glottis if it varies at least this much, beside the one that varies most.
const LEAST_VARIATION: f64 = 0.25;

/// The glottis is where pixels come and go again and again. A blob that does not touch it is dropped, and counted.
pub fn keep_glottis(frames: &mut [Vec<usize>], size: [usize; 2]) -> usize {
    let (mut counts, mut marks) = (vec![0_usize; size[0] * size[1]], vec![false; size[0] * size[1]]);
    frames.iter().flatten().for_each(|&pixel| counts[pixel] += 1);
    let recurring: Vec<usize> = (0..counts.len()).filter(|&pixel| counts[pixel] > 1).collect();
    let regions = connected(&recurring, size, &mut marks);
    let variation = |region: &Vec<usize>| -> usize {
        region.iter().map(|&pixel| (counts[pixel] - 1) * (frames.len() - counts[pixel])).sum()
    };
    let least = LEAST_VARIATION * regions.iter().map(variation).max().unwrap_or(0) as f64;
    let (mut glottis, mut strays) = (vec![false; counts.len()], 0);
    regions
        .iter()
        .filter(|region| variation(region) as f64 >= least)
        .flatten()
        .for_each(|&pixel| glottis[pixel] = true);
    for frame in frames {
        let (kept, dropped): (Vec<_>, Vec<_>) =
            connected(frame, size, &mut marks).into_iter().partition(|blob| blob.iter().any(|&pixel| glottis[pixel]));
        (*frame, strays) = (kept.concat(), strays + dropped.len());
    }
    strays
}

/// The groups of pixels that touch, if only at a corner. `marks` is all false, before and after.
fn connected(pixels: &[usize], [width, height]: [usize; 2], marks: &mut [bool]) -> Vec<Vec<usize>> {
    pixels.iter().for_each(|&pixel| marks[pixel] = true);
    let (around, mut groups) = (|at: usize, count: usize| at.saturating_sub(1)..count.min(at + 2), vec![]);
    for &seed in pixels {
        let (mut group, mut queue) = (vec![], vec![seed]);
        while let Some(pixel) = queue.pop() {
            if std::mem::take(&mut marks[pixel]) {
                group.push(pixel);
                let rows = around(pixel / width, height);
                queue.extend(rows.flat_map(|y| around(pixel % width, width).map(move |x| y * width + x)));
            }
        }
        if !group.is_empty() {
            groups.push(group);
        }
    }
    groups
}
