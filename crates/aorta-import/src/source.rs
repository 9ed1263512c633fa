//! One state of an outside result.

use anyhow::{Context, Result, bail, ensure};
use febio::Plot;
use glam::DVec3;
use mesh::{Field, Mesh, Site};
use stage::Task;

pub struct Source {
    /// Its solid elements alone.
    pub mesh: Mesh,
    pub node_points: Vec<DVec3>,
    pub displacements: Vec<[f64; 3]>,
    /// Nodes, or the middles of elements.
    pub stress_points: Vec<DVec3>,
    pub stresses: Vec<[f64; 6]>,
}

impl Source {
    /// `variables` are the names of displacement and of Cauchy stress.
    pub fn read(task: &dyn Task, name: &str, time: Option<f64>, variables: [&str; 2]) -> Result<Self> {
        let (mut mesh, fields) = match name.rsplit('.').next().map(str::to_lowercase).as_deref() {
            Some("vtu") => vtk::read(&task.files().read(name)?)?,
            Some("xplt") => read_plot(task, name, time)?,
            _ => bail!("only .xplt and .vtu files can be imported"),
        };
        mesh.blocks.retain(|block| block.shape.dimension() == 3);
        ensure!(!mesh.blocks.is_empty(), "it has no solid elements, and a wall of shells has no inside to sample");
        let find = |wanted: &str| {
            let names = fields.iter().map(|field| field.name.as_str());
            let missing =
                || format!("it has no variable `{wanted}`, only {}", names.clone().collect::<Vec<_>>().join(", "));
            tables::find_name(names.clone(), wanted).map(|index| &fields[index]).with_context(missing)
        };
        let (displacement, stress) = (find(variables[0])?, find(variables[1])?);
        let (node_points, displacements) = samples(&mesh, displacement, |values| values.try_into().ok())?;
        let (stress_points, stresses) = samples(&mesh, stress, |values| match *values {
            [xx, xy, xz, _, yy, yz, _, _, zz] => Some([xx, yy, zz, xy, yz, xz]),
            _ => values.try_into().ok(),
        })?;
        Ok(Self { mesh, node_points, displacements, stress_points, stresses })
    }

    pub fn scaled(mut self, to_mm: f64, to_kpa: f64) -> Self {
        self.mesh
            .positions
            .as_flattened_mut()
            .iter_mut()
            .chain(self.displacements.as_flattened_mut())
            .for_each(|x| *x *= to_mm);
        self.node_points.iter_mut().chain(&mut self.stress_points).for_each(|point| *point *= to_mm);
        self.stresses.as_flattened_mut().iter_mut().for_each(|stress| *stress *= to_kpa);
        self
    }
}

fn read_plot(task: &dyn Task, name: &str, time: Option<f64>) -> Result<(Mesh, Vec<Field>)> {
    let copy = task.folder()?.join("source.xplt");
    task.files().copy(name, &copy)?;
    let (mut plot, mut last, mut times) = (Plot::open(&copy)?, None, vec![]);
    while let Some(state) = plot.next_state()? {
        if time.is_some_and(|time| (state.time - time).abs() <= 1e-6 * time.abs()) {
            return Ok((plot.mesh, state.fields));
        }
        times.push(state.time.to_string());
        last = Some(state.fields);
    }
    match (time, last) {
        (_, None) => bail!("it holds no solved state"),
        (Some(time), _) => bail!("it has no state at time {time}, only at {}", times.join(", ")),
        _ if plot.cut_short => bail!("it is cut short, so its last state may not be the one meant; set `time_column`"),
        (None, Some(fields)) => Ok((plot.mesh, fields)),
    }
}

/// Each of a field's values in the mesh's solid elements, with where it sits.
fn samples<const N: usize>(
    mesh: &Mesh,
    field: &Field,
    convert: fn(&[f64]) -> Option<[f64; N]>,
) -> Result<(Vec<DVec3>, Vec<[f64; N]>)> {
    let (site, ids) = field.sites.last().context("a variable sits nowhere")?;
    let position = |node: &u32| DVec3::from(mesh.positions[*node as usize]);
    let mut points = std::collections::HashMap::new();
    for block in &mesh.blocks {
        if *site == Site::Node {
            points.extend(block.nodes.iter().map(|node| (mesh.node_ids[*node as usize], position(node))));
            continue;
        }
        // The shape functions at an element's middle, so that a curved one's lies inside it.
        let corners = block.shape.linear().nodes();
        let (corner, edge) = match block.shape {
            mesh::Shape::Tet10 => (-0.125, 0.25),
            mesh::Shape::Hex20 => (-0.25, 0.25),
            _ => (1.0 / corners as f64, 0.0),
        };
        let middle = |nodes: &[u32]| {
            nodes
                .iter()
                .enumerate()
                .map(|(index, node)| position(node) * if index < corners { corner } else { edge })
                .sum::<DVec3>()
        };
        points.extend(block.ids.iter().copied().zip(block.elements().map(middle)));
    }
    let mut found = (vec![], vec![]);
    for (id, values) in ids.iter().zip(field.values.chunks(field.components.len())) {
        let Some(&point) = points.get(id).filter(|_| *site != Site::Domain) else { continue };
        let values = convert(&values.iter().map(|&value| value.into()).collect::<Vec<f64>>())
            .with_context(|| format!("`{}` has {} components, not {N}", field.name, values.len()))?;
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "`{}` is not a number at {} {id}",
            field.name,
            site.name()
        );
        found.0.push(point);
        found.1.push(values);
    }
    Ok(found)
}
