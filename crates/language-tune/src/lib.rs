//! A pretrained decoder learns to speak of an aorta: through an adapter that attends to the case, and LoRA.

mod adapter;
mod assistant;
mod course;
mod design;
mod memory;
mod replies;
mod stages;
mod variants;

pub use assistant::Assistant;
pub use course::Course;
pub use design::{Design, Lora, Senses, Shape, Stress};
pub use replies::Replies;
pub use stages::{Align, Tune};
pub use variants::Variants;
