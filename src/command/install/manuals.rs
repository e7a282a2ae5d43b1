//! Manual pages and shell completions, made from the command's definition.

use super::Entry;
use clap::Command;
use clap_complete::Shell;
use std::io;

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "share/bash-completion/completions/opnew"),
    (Shell::Zsh, "share/zsh/site-functions/_opnew"),
    (Shell::Fish, "share/fish/vendor_completions.d/opnew.fish"),
];

pub fn entries(definition: Command) -> io::Result<Vec<Entry>> {
    let mut definition = definition.disable_help_subcommand(true);
    definition.build();
    let subcommands = definition.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
    let mut entries: Vec<Entry> =
        subcommands.chain([&definition]).map(manual_page).collect::<io::Result<_>>()?;
    for (shell, path) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut definition, "opnew", &mut script);
        entries.push((path.into(), script));
    }
    Ok(entries)
}

fn manual_page(command: &Command) -> io::Result<Entry> {
    let page =
        clap_mangen::Man::new(command.clone()).source(concat!("opnew ", env!("CARGO_PKG_VERSION")));
    let mut text = Vec::new();
    page.render(&mut text)?;
    Ok((format!("share/man/man1/{}", page.get_filename()), text))
}
