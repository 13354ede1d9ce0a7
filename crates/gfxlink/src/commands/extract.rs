//! `gfxlink extract`.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempPath;

use crate::binaries::{self, Origin};
use crate::failure::{Failure, Outcome};
use crate::inventory::Filter;
use crate::output::cannot_write;
use crate::table::{Column, Table};
use crate::{json, terminal};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Executables, libraries, archives, bundles, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder for the code objects; it is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    filter: Filter,
    /// Print the list of files as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Written {
    path: String,
    target: String,
    size: usize,
    #[serde(flatten)]
    origin: Origin,
}

pub(crate) fn run(args: Args) -> Outcome {
    // A code object's number is known only at the end, and inflated ones are too large to keep.
    let scan = binaries::scan(&args.files, &args.filter.selection, |object| {
        let is_wanted = !args.filter.has_names() || !args.filter.kernels(object)?.is_empty();
        Ok(is_wanted.then(|| (stage(&args.output, object.bytes()), object.bytes().len())))
    });
    let outcome = scan.outcome();
    if !scan.found.is_empty() && scan.found.iter().all(|(_, staged)| staged.is_none()) {
        args.filter.explain_emptiness();
        return Err(Failure::Reported);
    }
    let mut staged = Vec::new();
    for (origin, (file, size)) in scan.found.into_iter().filter_map(|(from, it)| Some((from, it?)))
    {
        staged.push((origin, file.map_err(|error| cannot_write(&args.output, error))?, size));
    }

    let names = file_names(staged.iter().map(|(origin, ..)| &*origin.target));
    for name in &names {
        binaries::protect_inputs(&args.files, &args.output.join(name))?;
    }
    let mut written = Vec::new();
    for ((origin, file, size), name) in staged.into_iter().zip(names) {
        let path = args.output.join(name);
        // Renaming replaces a link of this name, where writing would follow it.
        file.persist(&path).map_err(|failure| cannot_write(&path, failure.error))?;
        written.push(Written {
            path: path.display().to_string(),
            target: origin.target.clone(),
            size,
            origin,
        });
    }
    print(&written, args.json)?;
    outcome
}

fn stage(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}

/// `gfx90a_xnack-.co` for a target's only code object, else `gfx90a_xnack-.1.co` and so on. An
/// unknown processor's name comes from the file, so nothing but harmless characters is kept.
fn file_names<'a>(targets: impl Iterator<Item = &'a str>) -> Vec<String> {
    let is_harmless = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-".contains(c);
    let stems: Vec<_> = targets.map(|target| target.replace(|c| !is_harmless(c), "_")).collect();
    let mut tallies = HashMap::<&str, (usize, usize)>::new();
    stems.iter().for_each(|stem| tallies.entry(stem).or_default().1 += 1);
    let names = stems.iter().map(|stem| {
        let (number, total) = tallies.entry(stem).or_default();
        *number += 1;
        let digits = total.ilog10() as usize + 1;
        if *total == 1 { format!("{stem}.co") } else { format!("{stem}.{number:0digits$}.co") }
    });
    names.collect()
}

fn print(written: &[Written], as_json: bool) -> Outcome {
    if as_json {
        return json::print(&HashMap::from([("code_objects", written)]));
    }
    let mut table =
        Table::new([Column::left("FILE"), Column::right("BYTES"), Column::left("FROM").elastic()]);
    for file in written {
        table.row([file.path.clone(), file.size.to_string(), file.origin.to_string()]);
    }
    let mut out = terminal::stdout();
    table.print(&mut out)?;
    Ok(out.flush()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_distinct_and_never_paths() {
        let targets = ["gfx900", "gfx90a:xnack-", "gfx900", "gfx/../../x", "gfx\\..\\..\0x"];
        let expected = [
            "gfx900.1.co",
            "gfx90a_xnack-.co",
            "gfx900.2.co",
            "gfx_______x.1.co",
            "gfx_______x.2.co",
        ];
        assert_eq!(super::file_names(targets.into_iter()), expected);
    }
}
