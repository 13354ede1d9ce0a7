//! `gfxlink prune`.

mod text;

use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use gfxlink_inspect::container::Options;
use gfxlink_inspect::prune::{Decision, Gpu, Pieces, Repack, Request, Total, prune};
use serde::Serialize;

use crate::binaries::{self, Origin, Progress};
use crate::failure::{Failure, Outcome};
use crate::output::{Output, cannot_write};
use crate::{input, json};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A shared library, executable, object, archive, bundle or wheel
    file: PathBuf,
    /// A GPU that keeps its code: gfx90a, gfx90a:xnack- or 'gfx11*'. Repeat it, or use commas
    #[arg(long = "target", value_name = "GPU", value_delimiter = ',')]
    #[arg(required_unless_present_any = ["compress", "decompress"])]
    gpus: Vec<Gpu>,
    /// The file to write, which cannot be the input
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Say what would go, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Compress every bundle, which needs ROCm 6.2 or later to run
    #[arg(long, conflicts_with = "decompress")]
    compress: bool,
    /// Write every bundle uncompressed
    #[arg(long)]
    decompress: bool,
    /// Let a bundle, or a folder of a wheel, lose all its code; its kernels then fail to launch
    #[arg(long)]
    allow_empty: bool,
    /// Also remove SPIR-V from bundles that have machine code for the GPUs
    #[arg(long, requires = "gpus")]
    drop_spirv: bool,
    /// Copy a member of an archive or wheel as it is, if it cannot be rewritten safely
    #[arg(long)]
    keep_going: bool,
    /// The most that one compressed part may inflate to [default: 8GiB]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    max_inflated: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Located<T> {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    what: T,
}

#[derive(Serialize)]
struct Remark {
    message: String,
}

#[derive(Serialize)]
struct Results<'a> {
    /// Absent for a dry run.
    output: Option<String>,
    input_bytes: u64,
    output_bytes: u64,
    targets: Vec<Total<'a>>,
    bundles: Vec<Located<&'a Decision>>,
    left_alone: Vec<Located<Remark>>,
}

pub(crate) fn run(args: Args) -> Outcome {
    let (path, output) = (&*args.file, args.output.as_deref().filter(|_| !args.dry_run));
    if let Some(output) = output {
        let input = if path == "-" { Path::new("/dev/stdin") } else { path };
        binaries::protect_inputs(&[input.into()], output)?;
        if args.json && is_standard_output(output) {
            return Err(Failure::Usage("the file and --json cannot share standard output".into()));
        }
    }
    let facts = || fs::metadata(path).ok().filter(|facts| facts.is_file() && path != "-");
    let (before, contents) = (facts(), input::open(path)?);

    let progress = Progress::new();
    let (reopen, advance) = (|| binaries::reopen(path, &contents), || progress.advance());
    let mut request = Request::new(args.gpus.clone());
    request.repack = match (args.compress, args.decompress) {
        (true, _) => Repack::Compress,
        (_, true) => Repack::Decompress,
        _ => Repack::AsBefore,
    };
    (request.allow_empty, request.drop_spirv) = (args.allow_empty, args.drop_spirv);
    (request.keep_going, request.progress) = (args.keep_going, &advance);
    request.options.max_inflated = args.max_inflated.unwrap_or(request.options.max_inflated);
    request.options.reopen = &reopen;
    let pruned = prune(&contents, &request)
        .map_err(|refusals| progress.suspend(|| text::refuse(path, &refusals)))?;

    if let Some(output) = output {
        let draft = draft(output, &pruned.contents, &contents, &request.options)?;
        if facts().as_ref().map(stamp) != before.as_ref().map(stamp) {
            return Err(Failure::at(path, "it changed while it was being read"));
        }
        commit(draft, output, before.as_ref())?;
    }
    drop(progress);

    let report = &pruned.report;
    let origin = |place| Origin::new(path, place, String::new());
    let left_alone = report.leftovers.iter().map(|(place, leftover)| Located {
        origin: origin(place),
        what: Remark { message: leftover.to_string() },
    });
    let results = Results {
        output: output.map(|output| output.display().to_string()),
        input_bytes: contents.len() as u64,
        output_bytes: pruned.contents.size(),
        targets: report.totals(),
        bundles: report
            .decisions
            .iter()
            .map(|what| Located { origin: origin(&what.place), what })
            .collect(),
        left_alone: left_alone.collect(),
    };
    text::warn(path, report);
    match output {
        _ if args.json => json::print(&results),
        Some(output) if is_standard_output(output) => Ok(()),
        _ => Ok(text::print(&results)?),
    }
}

fn is_standard_output(path: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|facts| (facts.dev(), facts.ino()));
    let is_ours = identity(path).is_some_and(|it| Some(it) == identity(Path::new("/dev/stdout")));
    path == "-" || (is_ours && path != "/dev/null")
}

/// What changes when a file is written to or replaced.
fn stamp(facts: &Metadata) -> (u64, u64, i64, i64) {
    (facts.ino(), facts.len(), facts.mtime(), facts.mtime_nsec())
}

fn draft<'p>(path: &'p Path, new: &Pieces, input: &[u8], options: &Options) -> Outcome<Output<'p>> {
    let output = Output::create(path, new.size())?;
    let written = new.write(input, options, |offset, bytes| output.write_at(offset, bytes));
    written.map(|()| output).map_err(|error| cannot_write(path, error))
}

/// The output gets the input's permissions, so that a program still runs, but never set-user-ID.
fn commit(draft: Output, path: &Path, input: Option<&Metadata>) -> Outcome {
    let mode = input.filter(|_| !draft.is_stream()).map(|input| input.mode() & 0o777);
    draft.commit()?;
    let changed = mode.map(|mode| fs::set_permissions(path, Permissions::from_mode(mode)));
    changed.unwrap_or(Ok(())).map_err(|error| cannot_write(path, error))
}
