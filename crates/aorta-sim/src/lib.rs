//! The aorta study from its design to fields on the reference grid.

mod cases;
mod meshing;
mod model;
mod solve;
mod standardize;
mod wall_mesh;

pub use cases::Cases;
pub use meshing::Meshing;
pub use model::{Inflation, inflation};
pub use solve::Solve;
pub use standardize::Standardize;
pub use wall_mesh::WallMesh;
