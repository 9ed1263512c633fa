//! The profiles that a reconstruction starts from: those of a simulated camera, or of a real recording.

mod blobs;
mod camera;
mod edges;
mod masks;
mod midline;
mod period;
mod picture;
mod recording;

pub use camera::Camera;
pub use period::period;
pub use recording::Recording;
