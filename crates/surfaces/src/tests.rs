use std::io::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const POINTS: [[f32; 3]; 5] = [[0.1, 0.0, 0.0], [2.1, 0.0, 0.0], [2.1, 3.0, 0.0], [0.1, 3.0, 0.0], [0.1, 0.0, 4.0]];
/// A rectangle of area 6, and a triangle of area 4 on one of its edges.
const TRIANGLES: [Triangle; 3] = [[0, 1, 2], [0, 2, 3], [0, 1, 4]];

/// That surface in every form.
fn files() -> Vec<(&'static str, Vec<u8>)> {
    let surface =
        Surface { points: POINTS.map(|point| glam::Vec3::from(point).as_dvec3()).into(), triangles: TRIANGLES.into() };
    let listed = |start: &str, point: u32| {
        POINTS[point as usize].iter().fold(start.to_owned(), |line, x| format!("{line} {x:e}"))
    };
    let all = |start: &str| (0..5).map(|point| listed(start, point) + "\r\n").collect::<String>();
    let facet = |corners: Triangle| {
        format!(
            "facet normal 0 0 0\nouter loop\n{}\nendloop\nendfacet\n",
            corners.map(|point| listed("VERTEX", point)).join("\n")
        )
    };
    let ply = |format: &str| {
        let vertex = "element vertex 5\nproperty float x\nproperty float y\nproperty float z";
        format!(
            "ply\nformat {format} 1.0\ncomment a\n{vertex}\nelement face 2\nproperty list uchar short vertex_indices\nend_header\n"
        )
    };
    let big: Vec<u8> = POINTS.as_flattened().iter().flat_map(|x| x.to_be_bytes()).collect();
    let array = |name: &str, values: &str| {
        format!("<DataArray type='Float32' Name='{name}' format='ascii'>{values}</DataArray>")
    };
    let cells = |points: &str, end: &str| array("connectivity", points) + &array("offsets", end);
    let piece = format!(
        "<Points>{}</Points><Polys>{}</Polys><Strips>{}</Strips>",
        array("", &all("")),
        cells("0 1 4", "3"),
        cells("1 2 0 3", "4")
    );
    vec![
        ("a.STL", write_stl(&surface, "solid, though it is binary")),
        ("a.stl", format!("solid a\n{}endsolid", TRIANGLES.map(facet).concat()).into()),
        ("a.obj", format!("\u{feff}{}vn 0 0 1\nf 1//1 2//1 3//1 4//1 # a quad\nf -5 -4 -1\n", all("v")).into()),
        ("a.ply", format!("{}{}4 0 1 2 3\n3 0 1 4", ply("ascii"), all("")).into()),
        (
            "a.ply",
            [ply("binary_big_endian").as_bytes(), &big, &[4, 0, 0, 0, 1, 0, 2, 0, 3, 3, 0, 0, 0, 1, 0, 4]].concat(),
        ),
        ("a.vtp", format!("<VTKFile type='PolyData'><PolyData><Piece>{piece}</Piece></PolyData></VTKFile>").into()),
    ]
}

/// NIfTI-1 of 16 voxels each way, which are 1, 2 and 3 mm long: a ball of label 7, and perhaps one voxel of label 2.
fn ball(stray: bool) -> Vec<u8> {
    let mut bytes = vec![0; 352];
    let mut put = |at: usize, field: &[u8]| bytes[at..at + field.len()].copy_from_slice(field);
    put(0, &348_i32.to_le_bytes());
    put(40, [3_i16, 16, 16, 16].map(i16::to_le_bytes).as_flattened());
    put(70, &2_i16.to_le_bytes());
    put(76, [1.0_f32, 1.0, 2.0, 3.0].map(f32::to_le_bytes).as_flattened());
    put(123, &[2]);
    let inside =
        |voxel: i32| [voxel % 16, voxel / 16 % 16, voxel / 256].iter().map(|x| (x - 8) * (x - 8)).sum::<i32>() < 30;
    bytes.extend((0..4096).map(|voxel| if inside(voxel) { 7 } else { 2 * u8::from(stray && voxel == 0) }));
    bytes
}

fn refusal(name: &str, bytes: &[u8], label: Option<usize>) -> String {
    format!("{:#}", read(name, bytes, label).unwrap_err())
}

#[test]
fn every_form_gives_the_same_surface() {
    for (name, bytes) in files() {
        let (surface, scale) = read(name, &bytes, None).unwrap();
        let area: f64 = surface.triangles.iter().map(|triangle| surface.area(triangle).length()).sum();
        assert!((area - 10.0).abs() < 1e-5 && surface.points.len() == 5 && scale == Scale::Unstated, "{name}");
        assert_eq!((patches(&surface.triangles, |_, _| true).len(), rims(&surface.triangles)[0].len()), (1, 5));
    }
}

#[test]
fn a_mask_gives_a_closed_surface_of_its_size_and_asks_for_a_label() {
    let mut zipped = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
    zipped.write_all(&ball(true)).unwrap();
    let zipped = zipped.finish().unwrap();
    for (surface, scale) in [read("a.nii", &ball(false), None).unwrap(), read("a.nii.gz", &zipped, Some(7)).unwrap()] {
        assert!(scale == Scale::Stated(1.0) && rims(&surface.triangles).is_empty());
        assert_eq!(surface.bounds(), [DVec3::new(2.5, 5.0, 7.5), DVec3::new(13.5, 27.0, 40.5)]);
    }
    assert_eq!(refusal("a.nii.gz", &zipped, None), "which of its labels is the aorta? Give `label`: one of 2, 7");
    assert_eq!(refusal("a.nii", &ball(false), Some(3)), "it has no label 3, only 7");
    assert!(refusal("a.nii.gz", &zipped[..zipped.len() / 2], None).starts_with("it is cut short"));
}

#[test]
fn headers_that_promise_too_much_are_refused_unread() {
    let mut mask = ball(false);
    mask[42..48].fill(0x70);
    assert!(refusal("a.nii", &mask, None).contains("2^30 voxels"));
    assert!(refusal("a.ply", b"ply\nelement face 99999999999\nend_header\n", None).contains("5 million triangles"));
}

#[test]
fn a_file_that_has_lost_its_end_is_refused() {
    for (name, bytes) in files().into_iter().chain([("a.nii", ball(false))]) {
        // An OBJ that is cut between lines, or in a face's last number, is a smaller OBJ.
        for length in (0..bytes.len()).filter(|&length| name != "a.obj" || length < 20 && length != 3) {
            assert!(read(name, &bytes[..length], None).is_err(), "{length} bytes of {name}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]
    #[test]
    fn a_damaged_file_is_refused_or_gives_a_sound_surface(which in 0..7_usize, damage in prop::collection::vec((0..400_usize, any::<u8>()), 1..4)) {
        let (name, mut bytes) = files().into_iter().nth(which).unwrap_or_else(|| ("a.nii", ball(false)));
        let length = bytes.len();
        damage.into_iter().for_each(|(at, byte)| bytes[at % length] = byte);
        if let Ok((surface, _)) = read(name, &bytes, None) {
            prop_assert!(surface.triangles.iter().all(|triangle| surface.area(triangle).is_finite()));
        }
    }
}
