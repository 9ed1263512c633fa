//! Surrogates of aortic wall stress, and the stage that trains them.

mod cases;
pub mod displacement;
mod features;
mod form;
pub mod metrics;
mod mixed;
mod model;
mod pca;
mod physics;
mod ranges;
mod recipe;
mod train;
mod unet;

pub use cases::{Case, of_split};
pub use features::Aorta;
pub use form::{Form, Prediction};
pub use model::{Model, network};
pub use recipe::{Method, Recipe, merge};
