//! Tools that run a command in unusual surroundings, for [`Run::wrapped_in`].

use std::path::Path;

use crate::Run;

/// Runs the command after the shell line `setup`, such as `ulimit -v 100000`.
pub fn after(setup: &str) -> Run {
    Run::new("sh").args(["-c", &format!("{setup} && exec \"$@\""), "sh"])
}

/// Runs the command with an empty file system at `dir` that no other process sees.
///
/// Where the machine allows no such mount, this prints a notice and the test should end.
pub fn with_empty_mount(dir: impl AsRef<Path>, options: &str) -> Option<Run> {
    let mount = after(&format!("mount -t tmpfs -o {options} none \"$MOUNT_POINT\""));
    let unshare = Run::new("unshare").args(["--map-root-user", "--mount"]);
    let tool = mount.env("MOUNT_POINT", dir.as_ref()).wrapped_in(&unshare);
    let trial = tool.clone().arg("true").output();
    if !trial.status.success() {
        eprintln!("skipped, for want of a private mount: {}", trial.stderr);
    }
    trial.status.success().then_some(tool)
}
