//! The real program, run in temporary projects.

mod aorta;
mod cache;
mod cluster;
mod code;
mod commands;
mod decks;
mod definitions;
mod designs;
mod faults;
mod febio;
mod inspect;
mod language;
mod meshes;
mod project;
mod publish;
mod results;
mod s3;
mod scheduling;
mod sharing;
mod slurm;
mod study;
mod surrogates;
mod tiny_model;
mod upkeep;
