use anyhow::{Context, Result, bail, ensure};
use mesh::{Field, Mesh, Site};
use roxmltree::{Document, Node};

use crate::array::Encoding;
use crate::{CELLS, order};

/// Real files have about ten elements and one for each array.
const TAG_LIMIT: usize = 2000;

/// Nodes and elements are numbered from 1, and a field's components by their place.
pub fn read(bytes: &[u8]) -> Result<(Mesh, Vec<Field>)> {
    // Raw appended data is not XML, so the parser gets only what comes before it.
    let opening = bytes.windows(13).position(|window| window == b"<AppendedData");
    let (head, tail) = bytes.split_at(opening.unwrap_or(bytes.len()));
    let (tag, appended) = tail.split_at(tail.iter().position(|&byte| byte == b'_').map_or(0, |at| at + 1));
    let text = String::from_utf8_lossy(head) + if opening.is_some() { "</VTKFile>" } else { "" };
    ensure!(text.matches('<').count() <= TAG_LIMIT, "it has more than {TAG_LIMIT} tags");
    let document = Document::parse(&text).context("this is not VTK's XML format")?;
    let root = document.root_element();
    ensure!(root.attribute("type") == Some("UnstructuredGrid"), "this is not an unstructured grid");
    let encoding = Encoding::new(root, (appended, String::from_utf8_lossy(tag).contains("base64")))?;
    let [piece] = root.descendants().filter(|node| node.has_tag_name("Piece")).collect::<Vec<_>>()[..] else {
        bail!("it must hold one piece; use ParaView's Merge Blocks");
    };
    let arrays = |section: &'static str| {
        piece
            .children()
            .filter(move |node| node.has_tag_name(section))
            .flat_map(|node| node.children())
            .filter(|node| node.has_tag_name("DataArray"))
    };
    let numbers = |array: Node| {
        encoding.numbers(array).with_context(|| format!("the array `{}`", array.attribute("Name").unwrap_or_default()))
    };
    let cells = |name: &str| {
        numbers(
            arrays("Cells")
                .find(|array| array.attribute("Name") == Some(name))
                .with_context(|| format!("its cells have no {name}"))?,
        )
    };

    let positions = numbers(arrays("Points").next().context("it has no points")?)?.as_chunks().0.to_vec();
    let mut mesh = Mesh { node_ids: (1..=positions.len() as i64).collect(), positions, blocks: vec![] };
    let (connectivity, mut start) = (cells("connectivity")?, 0);
    ensure!(
        connectivity.iter().all(|&node| node >= 0.0 && node < mesh.positions.len() as f64),
        "a cell names a point that is not there"
    );
    for ((code, end), id) in cells("types")?.into_iter().zip(cells("offsets")?).zip(1..) {
        let &(_, shape) = CELLS
            .iter()
            .find(|(known, _)| f64::from(*known) == code)
            .with_context(|| format!("cell {id} has VTK's type {code}, which is not a finite element"))?;
        let given = connectivity
            .get(start..end as usize)
            .filter(|given| given.len() == shape.nodes())
            .with_context(|| format!("cell {id} has the wrong number of points"))?;
        let mut nodes = vec![0; given.len()];
        order(shape).into_iter().zip(given).for_each(|(place, &node)| nodes[place] = node as u32);
        mesh.push("grid", shape, id, nodes);
        start = end as usize;
    }

    let mut fields = vec![];
    for (section, site, ids) in
        [("PointData", Site::Node, mesh.node_ids.clone()), ("CellData", Site::Element, mesh.element_ids())]
    {
        for array in arrays(section) {
            let (name, values) = (array.attribute("Name").unwrap_or_default(), numbers(array)?);
            let width = array.attribute("NumberOfComponents").map_or(Ok(1), str::parse::<usize>)?;
            ensure!(
                width > 0 && Some(values.len()) == width.checked_mul(ids.len()) && !ids.is_empty(),
                "the array `{name}` does not fit the grid"
            );
            let components: Vec<String> = (0..width).map(|index| index.to_string()).collect();
            fields.push(Field::new(
                name,
                site,
                &ids,
                &components.iter().map(String::as_str).collect::<Vec<_>>(),
                &values,
            ));
        }
    }
    Ok((mesh, fields))
}
