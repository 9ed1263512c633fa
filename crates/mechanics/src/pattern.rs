//! Where each 3 × 3 block of the stiffness matrix is stored.

use faer::sparse::SymbolicSparseColMatRef;

use crate::ordering::Graph;

/// The blocks on and below the diagonal, as compressed sparse columns.
pub struct Pattern {
    graph: Graph,
    lower: Columns,
}

pub struct Columns {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

/// The place of one block: its first entry, and the step from one of its columns to the next.
#[derive(Clone, Copy)]
pub struct Slot {
    start: u32,
    stride: u32,
}

impl Pattern {
    pub fn new(graph: Graph) -> Self {
        let lower = Columns::new(&graph, |row, column| row >= column);
        Self { graph, lower }
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn lower(&self) -> SymbolicSparseColMatRef<'_, u32> {
        self.lower.as_ref()
    }

    pub fn upper(&self) -> Columns {
        Columns::new(&self.graph, |row, column| row <= column)
    }

    pub fn entries(&self) -> usize {
        self.lower.rows.len()
    }

    /// The block that couples two neighbours, unless one of them cannot move.
    pub fn slot(&self, a: u32, b: u32) -> Option<Slot> {
        let (row, column) = (a.max(b), a.min(b) as usize);
        if row as usize >= self.graph.len() {
            return None;
        }
        let neighbours = self.graph.neighbours(column);
        let from_end = neighbours.len() - neighbours.partition_point(|&other| other < row);
        let [start, end] = [self.lower.starts[3 * column], self.lower.starts[3 * column + 1]];
        Some(Slot { start: end - 3 * from_end as u32, stride: end - start })
    }

    /// Replaces the rows and columns of the `held` unknowns with those of `diagonal` times I.
    pub fn hold<T: Copy + Default>(&self, values: &mut [T], held: &[bool], diagonal: T) {
        for (column, range) in self.lower.starts.windows(2).enumerate() {
            let entries = range[0] as usize..range[1] as usize;
            for (value, &row) in values[entries.clone()].iter_mut().zip(&self.lower.rows[entries]) {
                if held[row as usize] || held[column] {
                    *value = if row as usize == column { diagonal } else { T::default() };
                }
            }
        }
    }
}

impl Slot {
    /// The index of entry (i, j) of the block with the rows of node `a` and the columns of node
    /// `b`, which is stored transposed where `a < b`.
    #[inline(always)]
    pub fn entry(self, transposed: bool, i: usize, j: usize) -> usize {
        let (row, column) = if transposed { (j, i) } else { (i, j) };
        self.start as usize + self.stride as usize * column + row
    }
}

impl Columns {
    fn new(graph: &Graph, keep: impl Fn(usize, usize) -> bool) -> Self {
        let mut columns = Self { starts: vec![0], rows: vec![] };
        for node in 0..graph.len() {
            for _ in 0..3 {
                for &other in graph.neighbours(node).iter().filter(|&&other| keep(other as usize, node)) {
                    columns.rows.extend([3 * other, 3 * other + 1, 3 * other + 2]);
                }
                columns.starts.push(columns.rows.len() as u32);
            }
        }
        columns
    }

    pub fn as_ref(&self) -> SymbolicSparseColMatRef<'_, u32> {
        let n = self.starts.len() - 1;
        SymbolicSparseColMatRef::new_checked(n, n, &self.starts, None, &self.rows)
    }
}
