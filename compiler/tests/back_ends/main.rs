//! Runs hand-made and random loop IR on every back end, against the interpreter.

#![allow(unsafe_code)]

mod ahead;
mod build;
mod choice;
mod differential;
mod generate;
mod quality;
mod toolchain;
