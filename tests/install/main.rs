//! Getting opnew onto a machine and into a project's build.

mod build_systems;
mod cache;
mod layout;
mod releases;
mod tree;
