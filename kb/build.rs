//! Unpacks the shipped knowledge now, so that no process has to.

use std::fs::File;
use std::io;
use std::path::PathBuf;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=shipped.nwkb.gz");
    let unpacked = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default()).join("shipped.nwkb");
    io::copy(
        &mut flate2::read::GzDecoder::new(File::open("shipped.nwkb.gz")?),
        &mut File::create(unpacked)?,
    )?;
    Ok(())
}
