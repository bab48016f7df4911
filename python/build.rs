fn main() {
    println!("cargo::rerun-if-changed=src/interrupt.c");
    cc::Build::new().file("src/interrupt.c").compile("interrupt");
}
