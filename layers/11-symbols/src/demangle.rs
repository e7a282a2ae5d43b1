//! Turns linker names back into C++ and Rust.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Deep enough for nested containers and expression templates; the library's default is not.
const RECURSION_LIMIT: u32 = 320;

/// What compilers append to the copies and parts that they make of a function.
const CLONE_SUFFIXES: &[&str] = &[
    ".cold",
    ".part.",
    ".isra.",
    ".constprop.",
    ".lto_priv.",
    ".llvm.",
    ".localalias",
    ".__uniq.",
];

/// What the library leaves of an empty parameter pack, and how that should read.
const EMPTY_PACKS: &[(&str, &str)] = &[
    (", >", ">"),
    (", ,", ","),
    (", )", ")"),
    (", &&)", ")"),
    ("(&&)", "()"),
    (",  const&)", ")"),
    ("( const&)", "()"),
];

/// A function's or variable's name, without its return type. Other text comes back unchanged.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_clone_suffix(symbol);
    rust(symbol).or_else(|| cpp(symbol)).unwrap_or_else(|| symbol.to_owned())
}

/// The type that `std::type_info::name` spells as `mangled`.
pub fn demangle_type(mangled: &str) -> String {
    // GCC marks types with internal linkage with a star.
    let mangled = without_clone_suffix(mangled.trim_start_matches('*'));
    cpp(&format!("_ZTS{mangled}"))
        .and_then(|text| text.strip_prefix("typeinfo name for ").map(str::to_owned))
        .unwrap_or_else(|| mangled.to_owned())
}

pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

pub(crate) fn without_clone_suffix(symbol: &str) -> &str {
    let suffix = symbol.match_indices('.').map(|(at, _)| at).find(|&at| {
        CLONE_SUFFIXES.iter().any(|suffix| symbol[at..].starts_with(suffix))
            && !symbol[..at].ends_with('.')
    });
    &symbol[..suffix.unwrap_or(symbol.len())]
}

fn rust(symbol: &str) -> Option<String> {
    // Rust's older scheme is valid C++ too, but for the hash at its end.
    let hashed = symbol
        .len()
        .checked_sub(20)
        .and_then(|at| symbol.get(at..))
        .is_some_and(|end| end.starts_with("17h"));
    let name = (hashed || symbol.starts_with("_R"))
        .then(|| rustc_demangle::try_demangle(symbol).ok())??;
    Some(format!("{name:#}"))
}

fn cpp(symbol: &str) -> Option<String> {
    // The library would take a C function named `f` for the type `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    // Some of GCC's return types cannot be parsed. They are then left over, and the name stands alone.
    let limit = ParseOptions::default().recursion_limit(RECURSION_LIMIT);
    let (parsed, _) = Symbol::with_tail_and_options(symbol, &limit).ok()?;
    let options = DemangleOptions::new()
        .no_return_type()
        .hide_expression_literal_types()
        .recursion_limit(RECURSION_LIMIT);
    let name = parsed.demangle_with_options(&options).ok()?;
    Some(EMPTY_PACKS.iter().fold(name, |name, (wrong, right)| {
        if name.contains(wrong) { name.replace(wrong, right) } else { name }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_lose_their_return_type_and_clone_suffix() {
        assert_eq!(demangle("_ZN5Scene4loadERK4Path.isra.0.cold"), "Scene::load(Path const&)");
        assert_eq!(demangle("_Z4makeIiEPT_v"), "make<int>()");
        assert_eq!(demangle("main.cold"), "main");
        let old_style = "_ZSt9__fill_a1IcEN9__gnu_cxx11__enable_ifIXsrSt9__is_byteIT_E7__valueEvE6__typeEPS3_S7_RKS3_";
        assert_eq!(demangle(old_style), "std::__fill_a1<char>");
        assert_eq!(demangle("_Z4makeI1AJEEviDpOT0_"), "make<A>(int)");
        assert_eq!(demangle("_Z4makeI1AJEEvDpRKT0_"), "make<A>()");
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Z!"), "_Z!");
    }

    #[test]
    fn rust_names_lose_their_hash() {
        assert_eq!(demangle("_ZN3app5parse17h0123456789abcdefE"), "app::parse");
        assert_eq!(demangle("_RNvCs15kBYyAo9fc_3app5parse"), "app::parse");
    }

    #[test]
    fn types_read_as_in_source() {
        assert_eq!(demangle_type("N3geo4MeshILi3EEE"), "geo::Mesh<3>");
        assert_eq!(demangle_type("N3geo4MeshILm3EEE"), "geo::Mesh<3>");
        assert_eq!(demangle_type("4FlagILb1EE"), "Flag<true>");
        assert_eq!(demangle_type("i"), "int");
        assert_eq!(demangle_type("PKc"), "char const*");
        assert_eq!(demangle_type("*N12_GLOBAL__N_14NodeE"), "(anonymous namespace)::Node");
    }
}
