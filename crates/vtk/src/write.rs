use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mesh::{Field, Mesh, STRESS, Shape, Site};
use quick_xml::escape::escape;

use crate::{CELLS, order};

/// Fields at nodes or at elements. Where a field has no value it is NaN.
pub fn write(mesh: &Mesh, fields: &[Field]) -> Result<String> {
    let element_ids = mesh.element_ids();
    let (mut connectivity, mut offsets, mut types, mut parts) = (vec![], vec![], vec![], vec![]);
    for (block, part) in mesh.blocks.iter().zip(1_i64..) {
        // VTK lacks a few of FEBio's elements, which are then drawn by the nodes that it has.
        let known = [block.shape, if block.shape == Shape::Tet15 { Shape::Tet10 } else { block.shape.linear() }];
        let &(code, shape) = known
            .iter()
            .find_map(|shape| CELLS.iter().find(|(_, cell)| cell == shape))
            .context("VTK has no such element")?;
        let order = order(shape);
        for nodes in block.elements() {
            connectivity.extend(order.iter().map(|&place| i64::from(nodes[place])));
            offsets.push(connectivity.len() as i64);
            types.push(code);
            parts.push(part);
        }
    }
    let integers = |name: &str, values: &[i64]| {
        array("Int64", name, 1, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    };
    let data = |site: Site, ids: &[i64]| -> String {
        let own = fields.iter().filter(|field| matches!(field.sites[..], [(only, _)] if only == site));
        [integers(site.name(), ids)].into_iter().chain(own.map(|field| field_arrays(field, ids))).collect()
    };
    let points =
        array("Float64", "Points", 3, mesh.positions.as_flattened().iter().flat_map(|x| x.to_le_bytes()).collect());
    Ok(format!(
        "<?xml version=\"1.0\"?>\n<VTKFile type=\"UnstructuredGrid\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n\
         <UnstructuredGrid>\n<Piece NumberOfPoints=\"{}\" NumberOfCells=\"{}\">\n<PointData>\n{}</PointData>\n<CellData>\n{}{}</CellData>\n\
         <Points>\n{points}</Points>\n<Cells>\n{}{}{}</Cells>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>\n",
        mesh.positions.len(),
        element_ids.len(),
        data(Site::Node, &mesh.node_ids),
        data(Site::Element, &element_ids),
        integers("part", &parts),
        integers("connectivity", &connectivity),
        integers("offsets", &offsets),
        array("UInt8", "types", 1, types),
    ))
}

/// A `.pvd` file: each time with the name of its grid.
pub fn collection(files: &[(f64, String)]) -> String {
    let entries: String = files
        .iter()
        .map(|(time, name)| format!("<DataSet timestep=\"{time}\" file=\"{}\"/>\n", escape(name)))
        .collect();
    format!(
        "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n{entries}</Collection>\n</VTKFile>\n"
    )
}

fn field_arrays(field: &Field, ids: &[i64]) -> String {
    let (rows, width) = (mesh::places(&field.sites[0].1), field.components.len());
    let value = |id: &i64, component: usize| {
        rows.get(id).map_or(f32::NAN, |&row| field.values[row as usize * width + component])
    };
    let values: Vec<f32> = ids.iter().flat_map(|id| (0..width).map(move |component| value(id, component))).collect();
    let floats = |name: &str, width: usize, values: &[f32]| {
        array("Float32", name, width, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    };
    let mut text = floats(&field.name, width, &values);
    if field.components == STRESS {
        let von_mises: Vec<f32> = values
            .as_chunks()
            .0
            .iter()
            .map(|stress: &[f32; 6]| mesh::von_mises(&stress.map(f64::from)) as f32)
            .collect();
        text += &floats(&field.name.replace("stress", "von_mises"), 1, &von_mises);
    }
    text
}

fn array(kind: &str, name: &str, components: usize, bytes: Vec<u8>) -> String {
    let encoded = STANDARD.encode([&(bytes.len() as u64).to_le_bytes(), &bytes[..]].concat());
    format!(
        "<DataArray type=\"{kind}\" Name=\"{}\" NumberOfComponents=\"{components}\" format=\"binary\">{encoded}</DataArray>\n",
        escape(name)
    )
}
