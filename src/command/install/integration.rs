//! The files through which CMake and pkg-config find the libraries.

use super::Entry;

/// What a program needs on its link line beside `libopnew.a`.
const ARCHIVE_FLAGS: &str = include_str!("../../../packaging/archive-flags.txt");

const TEMPLATES: [(&str, &str); 4] = [
    ("lib/pkgconfig/opnew.pc", include_str!("../../../packaging/opnew.pc.in")),
    ("lib/pkgconfig/opnew-static.pc", include_str!("../../../packaging/opnew-static.pc.in")),
    ("lib/cmake/opnew/opnew-config.cmake", include_str!("../../../packaging/config.cmake.in")),
    (
        "lib/cmake/opnew/opnew-config-version.cmake",
        include_str!("../../../packaging/config-version.cmake.in"),
    ),
];

pub fn entries() -> [Entry; 4] {
    let archive_flags = ARCHIVE_FLAGS.split_whitespace().collect::<Vec<_>>().join(" ");
    TEMPLATES.map(|(path, template)| {
        let text = template
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@DESCRIPTION@", env!("CARGO_PKG_DESCRIPTION"))
            .replace("@ARCHIVE_FLAGS@", &archive_flags);
        (path.into(), text.into())
    })
}
