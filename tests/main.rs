//! The real program, run in temporary projects.

mod aorta;
mod cache;
mod code;
mod commands;
mod decks;
mod definitions;
mod designs;
mod febio;
mod inspect;
mod meshes;
mod project;
mod results;
mod scheduling;
