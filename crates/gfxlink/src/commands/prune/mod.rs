//! `gfxlink prune`.

mod text;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gfxlink_driver::prune::{Gpu, Repack, Request, prune};
use gfxlink_driver::scan::Origin;
use gfxlink_inspect::prune::{Decision, Total};
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::watcher::Watcher;
use crate::{json, terminal};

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
    if args.json && output.is_some_and(is_standard_output) {
        return Err(Failure::Usage("the file and --json cannot share standard output".into()));
    }
    let mut request = Request::new(args.gpus.clone());
    request.repack = match (args.compress, args.decompress) {
        (true, _) => Repack::Compress,
        (_, true) => Repack::Decompress,
        _ => Repack::AsBefore,
    };
    (request.allow_empty, request.drop_spirv) = (args.allow_empty, args.drop_spirv);
    request.keep_going = args.keep_going;
    request.options.max_inflated = args.max_inflated.unwrap_or(request.options.max_inflated);
    let pruned = Watcher::watch(|watcher| prune(path, output, &request, watcher))?;

    let report = &pruned.report;
    let origin = |place| Origin::new(path, place, String::new());
    let left_alone = report.leftovers.iter().map(|(place, leftover)| Located {
        origin: origin(place),
        what: Remark { message: leftover.to_string() },
    });
    let results = Results {
        output: output.map(|output| output.display().to_string()),
        input_bytes: pruned.input_bytes,
        output_bytes: pruned.output_bytes,
        targets: report.totals(),
        bundles: report
            .decisions
            .iter()
            .map(|what| Located { origin: origin(&what.place), what })
            .collect(),
        left_alone: left_alone.collect(),
    };
    terminal::messages(&pruned.warnings);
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
