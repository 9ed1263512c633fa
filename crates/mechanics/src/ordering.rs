//! The order in which nodes are eliminated.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use crate::Model;

/// Which nodes share an element. A node is its own neighbour.
pub struct Graph {
    starts: Vec<u32>,
    neighbours: Vec<u32>,
}

/// Nodes that can move come first, in an order that keeps the Cholesky factor sparse.
pub struct Numbering {
    /// For each of the model's nodes, its place.
    pub numbers: Vec<u32>,
    /// The graph among the nodes that can move, by their places.
    pub graph: Graph,
}

impl Numbering {
    pub fn new(model: &Model) -> Self {
        let mut moves = vec![false; model.nodes.len()];
        for &node in model.domains.iter().flat_map(|domain| domain.elements.as_flattened()) {
            moves[node as usize] = model.fixed[node as usize] != [true; 3];
        }
        let mut nodes: Vec<usize> = (0..moves.len()).collect();
        nodes.sort_by_key(|&node| !moves[node]);
        let mut numbers = vec![0; nodes.len()];
        for (place, &node) in nodes.iter().enumerate() {
            numbers[node] = place as u32;
        }
        let free = moves.iter().filter(|&&moves| moves).count();
        let places = Graph::new(model, &numbers, free).minimum_degree();
        for number in numbers.iter_mut().filter(|number| (**number as usize) < free) {
            *number = places[*number as usize];
        }
        Self { graph: Graph::new(model, &numbers, free), numbers }
    }
}

impl Graph {
    fn new(model: &Model, numbers: &[u32], free: usize) -> Self {
        let elements = model.domains.iter().flat_map(|domain| &domain.elements).map(|nodes| &nodes[..]);
        let facets = model.pressures.iter().flat_map(|pressure| &pressure.facets).map(|nodes| &nodes[..]);
        let mut cells: Vec<Vec<&[u32]>> = vec![vec![]; free];
        for cell in elements.chain(facets) {
            for &node in cell {
                if let Some(cells) = cells.get_mut(numbers[node as usize] as usize) {
                    cells.push(cell);
                }
            }
        }
        let mut graph = Self { starts: vec![0], neighbours: vec![] };
        let mut last_seen_by = vec![usize::MAX; free];
        for (node, cells) in cells.iter().enumerate() {
            let start = graph.neighbours.len();
            for other in cells.iter().copied().flatten().map(|&other| numbers[other as usize]) {
                if (other as usize) < free && std::mem::replace(&mut last_seen_by[other as usize], node) != node {
                    graph.neighbours.push(other);
                }
            }
            graph.neighbours[start..].sort_unstable();
            graph.starts.push(graph.neighbours.len() as u32);
        }
        graph
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// In rising order.
    pub fn neighbours(&self, node: usize) -> &[u32] {
        &self.neighbours[self.starts[node] as usize..self.starts[node + 1] as usize]
    }

    /// Each node's place under approximate minimum degree.
    fn minimum_degree(&self) -> Vec<u32> {
        let n = self.len();
        let (mut order, mut places) = (vec![0; n], vec![0; n]);
        let pattern = SymbolicSparseColMatRef::new_checked(n, n, &self.starts, None, &self.neighbours);
        let mut scratch = MemBuffer::new(amd::order_scratch::<u32>(n, self.neighbours.len()));
        amd::order(&mut order, &mut places, pattern, amd::Control::default(), MemStack::new(&mut scratch))
            .expect("a model within the node limit has 32-bit indices");
        places
    }
}
