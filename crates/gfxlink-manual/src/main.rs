//! Writes the man pages and shell completions into a `share` folder, for the release archive.

use std::path::PathBuf;
use std::{fs, io};

use clap_complete::Shell;

fn main() -> io::Result<()> {
    let usage = || io::Error::other("usage: gfxlink-manual SHARE_FOLDER");
    let share = PathBuf::from(std::env::args_os().nth(1).ok_or_else(usage)?);
    let folder = |name| fs::create_dir_all(share.join(name)).map(|()| share.join(name));

    let pages = folder("man/man1")?;
    clap_mangen::generate_to(gfxlink::command(), &pages)?;
    fs::write(pages.join("ld-gfxlink.1"), ".so man1/gfxlink-link.1\n")?;
    for (shell, name) in [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Fish, "fish/vendor_completions.d"),
        (Shell::Zsh, "zsh/site-functions"),
    ] {
        clap_complete::generate_to(shell, &mut gfxlink::command(), "gfxlink", folder(name)?)?;
    }
    Ok(())
}
