//! The libraries that ship inside the command.

pub struct Library {
    pub file: &'static str,
    pub package: &'static str,
    pub features: &'static str,
}

pub const LIBRARIES: &[Library] = &[
    Library { file: "libopnew.so", package: "opnew-preload", features: "" },
    Library { file: "libopnew.a", package: "opnew-preload", features: "archive" },
    Library { file: "libopnew-check.so", package: "opnew-preload-check", features: "" },
    Library { file: "libopnew-profile.so", package: "opnew-preload-profile", features: "" },
];
