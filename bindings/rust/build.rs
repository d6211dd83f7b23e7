fn main() {
    println!("cargo:rerun-if-env-changed=ONNXTRIM_LIB_DIR");
    if let Ok(folder) = std::env::var("ONNXTRIM_LIB_DIR") {
        println!("cargo:rustc-link-search=native={folder}");
    }
    println!("cargo:rustc-link-lib=onnxtrim");
}
