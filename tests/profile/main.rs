//! `opnew profile`, `report` and `trace`, from outside.

mod answers;
mod bad_files;
mod counts;
mod formats;
mod page;
mod processes;
mod signals;
mod support;
mod trace;
