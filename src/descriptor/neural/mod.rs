//! Pretrained models on the CPU: SigLIP for pictures and text, DINOv2 for pictures.
//!
//! All three towers are the same transformer (`encoder`), whose linear layers multiply in int8 (`linear`). `siglip`
//! and `dinov2` add what is particular to each model, `hub` and `checkpoint` bring the weights, and `scheduler`
//! decides which cores an embedding runs on.

mod attention;
mod checkpoint;
mod dinov2;
mod encoder;
mod error;
mod hub;
mod linear;
mod model;
mod patches;
mod quantize;
mod scheduler;
mod sentencepiece;
mod siglip;
mod token_ops;
mod tokenizer;

pub use error::ModelError;
pub use hub::Hub;
pub use linear::WeightRange;
pub use model::{Model, ModelOptions};
pub use scheduler::Urgency;
