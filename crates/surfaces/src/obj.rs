//! Wavefront OBJ: its points and faces.

use anyhow::{Context, Result, ensure};

use crate::{Surface, lines, point};

pub fn read(bytes: &[u8], surface: &mut Surface) -> Result<()> {
    let text = String::from_utf8_lossy(bytes);
    for (number, line) in lines(&text) {
        add(line.split('#').next().unwrap_or(line), surface).with_context(|| format!("line {number}"))?;
    }
    // The format has no count and no last word. Faces come last, so a cut leaves points that none uses.
    let mut used = vec![false; surface.points.len()];
    for &point in surface.triangles.as_flattened() {
        used.get_mut(point as usize).into_iter().for_each(|used| *used = true);
    }
    let unused = used.iter().filter(|used| !**used).count();
    ensure!(
        text.ends_with(['\n', '\r']) || unused * 100 <= used.len(),
        "it is cut short: it stops within a line, and {unused} of its {} points are in no face",
        used.len()
    );
    Ok(())
}

fn add(line: &str, surface: &mut Surface) -> Result<()> {
    let mut words = line.split_whitespace();
    match words.next() {
        Some("v") => surface.points.push(point(&mut words)?),
        Some("f") => {
            // Points count from 1, or back from the latest. Texture and normal follow slashes.
            let corner = |word: &str| {
                let number = word.split('/').next().and_then(|number| number.parse::<i32>().ok()).map(i64::from);
                let index =
                    number.map(|number| if number < 0 { surface.points.len() as i64 + number } else { number - 1 });
                index
                    .and_then(|index| u32::try_from(index).ok())
                    .with_context(|| format!("`{word:.40}` names no point"))
            };
            let corners: Vec<u32> = words.map(corner).collect::<Result<_>>()?;
            ensure!(corners.len() >= 3, "a face needs three points; the file may be cut short");
            surface.add_face(&corners)?;
        }
        _ => {}
    }
    Ok(())
}
