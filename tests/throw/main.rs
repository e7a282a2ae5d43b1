//! Exceptions under opnew, compared with the stock runtime's.

mod compare;
mod damage;
mod debugging;
mod exhaustion;
mod generated;
mod generator;
mod language;
mod linking;
mod plugins;
