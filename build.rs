//! Packs the binary's relocations, which are otherwise 7 MiB that every start reads and then holds.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("HOST") == std::env::var_os("TARGET") && loader_unpacks_relocations() {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn loader_unpacks_relocations() -> bool {
    let glibc = || -> Option<(u32, u32)> {
        let said = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
        let mut numbers = str::from_utf8(&said).ok()?.trim().strip_prefix("glibc ")?.split('.');
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    };
    glibc() >= Some((2, 36))
}
