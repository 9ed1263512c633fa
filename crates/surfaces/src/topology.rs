//! How triangles hang together.

use std::collections::BTreeMap;

use crate::Triangle;

/// Faces that meet at more than 55 degrees belong to different smooth parts.
pub const SMOOTH_COSINE: f64 = 0.574;

/// The groups that are left when triangles with a common edge hold together only if `joined` says so.
pub fn patches(triangles: &[Triangle], joined: impl Fn(&Triangle, &Triangle) -> bool) -> Vec<Vec<Triangle>> {
    let edges = edges(triangles);
    let neighbours = edges.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| [pair[0].1, pair[1].1]);
    let links = neighbours.filter(|&[a, b]| joined(&triangles[a as usize], &triangles[b as usize]));
    let roots = roots(triangles.len(), links);
    grouped(roots.into_iter().zip(triangles.iter().copied()))
}

/// The edges around each hole, in no order.
pub fn rims(triangles: &[Triangle]) -> Vec<Vec<[u32; 2]>> {
    let edges = edges(triangles);
    let free: Vec<[u32; 2]> =
        edges.chunk_by(|a, b| a.0 == b.0).filter(|uses| uses.len() == 1).map(|uses| uses[0].0).collect();
    let roots = roots(free.iter().map(|edge| edge[1] as usize + 1).max().unwrap_or(0), free.iter().copied());
    grouped(free.into_iter().map(|edge| (roots[edge[0] as usize], edge)))
}

/// Each edge, with its lower end first, and its triangle. They are sorted.
fn edges(triangles: &[Triangle]) -> Vec<([u32; 2], u32)> {
    let of =
        |(&[a, b, c], owner): (&Triangle, u32)| [(a, b), (b, c), (c, a)].map(|(p, q)| ([p.min(q), p.max(q)], owner));
    let mut edges: Vec<_> = triangles.iter().zip(0..).flat_map(of).collect();
    edges.sort_unstable();
    edges
}

/// For each of `count` things, the first of those that it is linked to, by union-find.
fn roots(count: usize, links: impl Iterator<Item = [u32; 2]>) -> Vec<u32> {
    let mut parents: Vec<u32> = (0..count as u32).collect();
    for link in links {
        let [a, b] = link.map(|mut item| {
            while parents[item as usize] != item {
                parents[item as usize] = parents[parents[item as usize] as usize];
                item = parents[item as usize];
            }
            item
        });
        parents[a.max(b) as usize] = a.min(b);
    }
    (0..count).for_each(|item| parents[item] = parents[parents[item] as usize]);
    parents
}

fn grouped<T>(items: impl Iterator<Item = (u32, T)>) -> Vec<Vec<T>> {
    let mut groups: BTreeMap<u32, Vec<T>> = BTreeMap::new();
    items.for_each(|(root, item)| groups.entry(root).or_default().push(item));
    groups.into_values().collect()
}
