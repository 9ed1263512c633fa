//! A user's own study, from Gmsh to a surrogate.

use crate::project::{Project, assert_has};

#[test]
fn the_febio_sweep_template_runs_whole() {
    let project = Project::from_template("febio-sweep");
    project.run("full");
    assert!(project.numbers("study.surrogate", "r2").iter().all(|&r2| r2 > 0.97), "{}", project.csv("study.surrogate"));
    // By Laplace's law, stress follows the radius, the thickness and the pressure.
    let totals = project.numbers("study.surrogate sensitivity", "total");
    assert!(
        totals[..3].iter().all(|&total| total > 0.15) && totals[3..5].iter().all(|&total| total < 0.05),
        "{totals:?}"
    );
    assert_eq!(project.read("out/study/surrogate/parity.svg").matches("<circle").count(), 2 * 48);
    // Surfaces face outwards, so the pressure widens the tube.
    let moved = project.table("study.solve --case 1").vectors(["ux", "uy"]).unwrap();
    assert!(moved.iter().map(|[x, y]| x + y).sum::<f64>() > 0.0);

    let written = project.ok("export study.solve --case 7 --output view");
    assert_eq!(written, "view/result_0001.vtu\nview/result.pvd\n");
    let (mesh, fields) = vtk::read(project.read("view/result_0001.vtu").as_bytes()).unwrap();
    assert_eq!(mesh.element_ids().len(), 720);
    let shown = project.numbers("study.solve stress --case 7", "von_mises");
    let viewed = &fields.iter().find(|field| field.name == "von_mises").unwrap().values;
    assert!(viewed.iter().copied().eq(shown.iter().map(|&value| value as f32)));
    assert_eq!(
        project.ok("export study.solve --case 7 --format feb --output view"),
        "view/model/material.feb\nview/model/mesh.feb\nview/model/tube.feb\n"
    );
    assert_has(&project.fails(1, "export study.solve --case 8 --output view"), "is there already");
}

#[test]
fn every_shape_has_its_edge_nodes_where_febio_expects_them() {
    let hex: &[[usize; 2]] =
        &[[0, 1], [1, 2], [2, 3], [3, 0], [4, 5], [5, 6], [6, 7], [7, 4], [0, 4], [1, 5], [2, 6], [3, 7]];
    let prism: &[[usize; 2]] = &[[0, 1], [1, 2], [2, 0], [3, 4], [4, 5], [5, 3], [0, 3], [1, 4], [2, 5]];
    let tet: &[[usize; 2]] = &[[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]];
    for (shape, plane, layers, edges) in [
        ("hex20", "Recombine Surface{1};", "Recombine;", hex),
        ("penta15", "", "Recombine;", prism),
        ("tet10", "", "", tet),
    ] {
        let project = Project::new("[stages.box]\nkind = 'mesh'\ngeo = 'geo/box.geo'");
        project.write("geo/base.geo", "SetFactory(\"OpenCASCADE\"); Rectangle(1) = {0, 0, 0, 1, 2}; Transfinite Curve{:} = 3; Transfinite Surface{1};\n");
        project.write("geo/box.geo", format!("Include \"base.geo\";\n{plane} Extrude {{0, 0, 3}} {{ Surface{{1}}; Layers{{2}}; {layers} }}\nMesh.SecondOrderIncomplete = 1;\n"));
        project.run("p.box");
        let mesh = mesh::Mesh::from_tables(&project.table("p.box nodes"), &project.table("p.box elements")).unwrap();
        assert_eq!(mesh.blocks.iter().map(|block| block.shape.name()).collect::<Vec<_>>(), [shape]);
        for nodes in mesh.blocks[0].elements() {
            let x = |place: usize| mesh.positions[nodes[place] as usize];
            for (middle, [a, b]) in (nodes.len() - edges.len()..).zip(edges) {
                assert!(
                    (0..3).all(|axis| (x(*a)[axis] + x(*b)[axis] - 2.0 * x(middle)[axis]).abs() < 1e-6),
                    "{shape}, node {middle}"
                );
            }
        }
    }
}

#[test]
fn gmsh_s_message_is_quoted_and_a_cell_cannot_become_script() {
    let project = Project::new(
        "stages.cases = { kind = 'grid', values = { size = ['1; System \"true\"'] } }\nstages.box = { kind = 'mesh', for_each = 'cases', geo = 'box.geo' }",
    );
    assert_has(&project.write("box.geo", "x = {{ size }};\n").fails(1, "run p.box"), "would become code");
    assert_has(&project.write("box.geo", "Point(1) = {0, 0, 0};\nLine(1) = {1 2};\n").fails(1, "run p.box"), "line 2");
}

#[test]
fn a_grid_reads_the_same_in_each_encoding_that_vtk_writes_and_damage_is_an_error() {
    for name in ["text", "inline", "inline_zlib", "appended_base64_zlib", "appended_raw", "appended_raw_zlib"] {
        let bytes = std::fs::read(crate::project::repository().join(format!("tests/data/vtk/{name}.vtu"))).unwrap();
        let (mesh, fields) = vtk::read(&bytes).unwrap();
        assert_eq!((mesh.positions[4], &mesh.blocks[0].nodes[..]), ([1.0; 3], &[0, 1, 2, 3, 1, 2, 3, 4][..]), "{name}");
        assert!(fields[0].values.iter().copied().eq((0..12_u8).map(|index| f32::from(index) / 4.0)), "{name}");
        let damaged = (0..bytes.len()).map(|place| [&bytes[..place], b"9", &bytes[place + 1..]].concat());
        assert!(damaged.filter(|bytes| vtk::read(bytes).is_err()).count() > 100);
    }
}
