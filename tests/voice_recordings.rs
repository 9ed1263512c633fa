//! Recordings of a glottis whose edges are known, as people save them.

use std::f64::consts::{PI, TAU};
use std::io::Cursor;

use tiff::encoder::{TiffEncoder, colortype};

use crate::project::{Project, assert_has};

const SIZE: [usize; 2] = [90, 130];
const FRAMES: usize = 40;
/// At 4,000 frames a second, 320 Hz.
const PERIOD: f64 = 12.5;
const TILT_DEG: f64 = 15.0;

/// In pixels, at a share of the length of 100. It is shut for a third of each cycle, and the right fold lags.
fn edges(frame: usize, along: f64) -> [f64; 2] {
    let [left, right] =
        [0.0, 0.06].map(|lag| (PI * along).sin() * (4.0 + 8.0 * (TAU * (frame as f64 / PERIOD - lag)).sin()));
    if left + right > 0.0 && (0.0..1.0).contains(&along) { [left, right] } else { [0.0; 2] }
}

fn mask(frame: usize) -> Vec<bool> {
    let (sin, cos) = TILT_DEG.to_radians().sin_cos();
    let is_open = |pixel: usize| {
        let (x, y) = ((pixel % SIZE[0]) as f64 - 45.2, (pixel / SIZE[0]) as f64 - 65.3);
        let ([left, right], across) = (edges(frame, (x * sin + y * cos) / 100.0 + 0.5), x * cos - y * sin);
        -left < across && across < right
    };
    (0..SIZE[0] * SIZE[1]).map(is_open).collect()
}

fn png(mask: &[bool], levels: [u8; 2]) -> Vec<u8> {
    let pixels: Vec<u8> = mask.iter().map(|&open| levels[usize::from(open)]).collect();
    lodepng::encode_memory(&pixels, SIZE[0], pixels.len() / SIZE[0], lodepng::ColorType::GREY, 8).unwrap()
}

fn recording(source: &str) -> Project {
    Project::new(&format!(
        "stages.r = {{ kind = 'voice-recording', {source}, frames_per_second = 4000, mm_per_pixel = 0.1 }}"
    ))
}

fn folder(levels: [u8; 2]) -> Project {
    let project = recording("masks = 'masks'");
    (0..FRAMES)
        .for_each(|frame| _ = project.write(&format!("masks/take2_{}.PNG", frame + 1), png(&mask(frame), levels)));
    project
}

#[track_caller]
fn found(project: &Project, name: &str) -> f64 {
    project.numbers("p.r", name)[0]
}

/// The frequency is right, and each edge is, to about a pixel.
#[track_caller]
fn check(project: &Project) {
    project.run("p.r");
    assert!((found(project, "frequency_hz") - 320.0).abs() < 0.5, "{}", project.csv("p.r"));
    for [time_ms, station, left, right] in
        project.table("p.r edges").vectors(["time_ms", "station", "left_mm", "right_mm"]).unwrap()
    {
        let known = edges((4.0 * time_ms).round() as usize, (station + 0.5) / 20.0);
        let missed = if left + right > 0.0 {
            (10.0 * left - known[0]).abs().max((10.0 * right - known[1]).abs())
        } else {
            known[0] + known[1]
        };
        assert!(missed < 1.2, "{left} and {right} mm at {time_ms} ms, station {station}: {known:?} px");
    }
}

#[test]
fn masks_give_the_same_edges_however_they_are_saved() {
    let clean = folder([0, 255]);
    check(&clean);
    assert!(
        (found(&clean, "midline_deg") - TILT_DEG).abs() < 0.3
            && (found(&clean, "glottis_length_mm") - 10.0).abs() < 0.2
    );
    assert!(found(&clean, "shut_frames") > 10.0 && found(&clean, "lost_frames") == 0.0);

    let (stack, mut bytes) = (recording("masks = 'stack.tif'"), Cursor::new(vec![]));
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    for frame in 0..FRAMES {
        let pixels: Vec<u16> = mask(frame).into_iter().map(u16::from).collect();
        encoder.write_image::<colortype::Gray16>(SIZE[0] as u32, SIZE[1] as u32, &pixels).unwrap();
    }
    stack.write("stack.tif", bytes.into_inner());
    let labels = folder([0, 1]);
    labels.write("masks/._take2_1.PNG", "a Mac's notes").write("masks/Thumbs.db", "");
    for other in [stack, labels, folder([255, 0])] {
        other.run("p.r");
        assert_eq!(other.csv("p.r edges"), clean.csv("p.r edges"));
    }
}

#[test]
fn lost_frames_and_stray_blobs_are_left_out() {
    let project = folder([0, 255]);
    for frame in 0..FRAMES {
        let mut mask = if [3, 16].contains(&frame) { vec![false; SIZE[0] * SIZE[1]] } else { mask(frame) };
        let mut square = |corner: usize, side: usize| {
            (0..side * side).for_each(|at| mask[corner + at / side * SIZE[0] + at % side] = true)
        };
        // A label that is larger than the glottis ever is, and a glint now and then.
        square(2 * SIZE[0] + 60, 28);
        if frame % 10 == 0 {
            square((100 + frame / 2) * SIZE[0] + 5, 4);
        }
        project.write(&format!("masks/take2_{}.PNG", frame + 1), png(&mask, [0, 255]));
    }
    std::fs::remove_file(project.path("masks/take2_31.PNG")).unwrap();
    check(&project);
    assert_eq!([found(&project, "lost_frames"), found(&project, "stray_blobs")], [3.0, 39.0 + 3.0]);
}

#[test]
fn a_table_of_edges_serves_as_masks_do() {
    let row = |at: usize| {
        let (frame, position) = (at / 25, 2.0 + 4.0 * (at % 25) as f64);
        let [left, right] = edges(frame, position / 100.0);
        let cells =
            if left + right > 0.0 { format!("{:.4};{:.4}", 5.0 - left / 10.0, 5.0 + right / 10.0) } else { ";".into() };
        format!("{};{position};{cells}\r\n", frame + 100).replace('.', ",")
    };
    let table = format!(
        "Take 2\r\n\r\nFrame;Position;Left (mm);Right (mm)\r\n{}",
        String::from_iter((0..25 * FRAMES).map(row))
    );
    let project = recording("edges = 'edges.csv'");
    check(project.write("edges.csv", table));
    let refusal =
        |rows: &str| project.write("edges.csv", format!("frame,position,left,right\n{rows}")).fails(1, "run p.r");
    assert_has(&refusal("0,1,5,6\n0,2,7,6\n"), "edges.csv: row 2 has `left` beyond `right`");
    assert_has(&refusal("0,1,5,6\n0,2,,6\n"), "row 2 has one edge alone");
    assert_has(&refusal("0,1,5,6\n0,1,5,6\n"), "frame 0 must have two positions or more, each once");
}

#[test]
fn what_cannot_be_measured_is_refused_with_its_cause() {
    let project = folder([0, 255]);
    let refusal = |settings: &str| project.fails(1, format!("run p.r {settings}").trim());
    assert_has(&refusal("--set p.r.frames=10"), "masks: no cycle repeats in these 10 frames");
    assert_has(&refusal("--set p.r.frames=10 --set p.r.frequency_hz=320"), "0.80 of a cycle");
    project.run("p.r --set p.r.frames=13 --set p.r.frequency_hz=320");
    assert_has(&refusal("--set p.r.skip=8 --set p.r.frames=4"), "the glottis is open in no frame");
    assert_has(&refusal("--set p.r.skip=50"), "0 frames after the 50");
    assert_has(&project.fails(2, "run p.r --set p.r.frames_per_second=30"), "from 200");

    let grey: Vec<u8> = (0..SIZE[0] * SIZE[1]).map(|pixel| (pixel * 7) as u8).collect();
    let photograph = lodepng::encode_memory(&grey, SIZE[0], SIZE[1], lodepng::ColorType::GREY, 8).unwrap();
    for (bytes, cause) in [
        (photograph, "take2_5.PNG: it has many levels of grey"),
        (png(&[false; 900], [0, 255]), "take2_5.PNG: it is 90 by 10 pixels, but the first frame 90 by 130"),
        (png(&[false; 90 * 5000], [0, 255]), "the limit is 4096"),
        (b"text".to_vec(), "take2_5.PNG: this is neither a PNG nor a TIFF file"),
    ] {
        project.write("masks/take2_5.PNG", bytes);
        assert_has(&refusal(""), cause);
    }
    project.write("masks/take3_5.png", "");
    assert_has(&refusal(""), "are both frame 5");
}
