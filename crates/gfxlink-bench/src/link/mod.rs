//! `ld-gfxlink` beside `ld.lld`, on synthetic objects.

pub(crate) mod floor;
pub(crate) mod workload;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;
use gfxlink_linker::{Input, Options};

use crate::harness::{Cost, Harness, measure};
use workload::Shape;

const OUTPUT: &str = "out.hsaco";
const LIBRARY_CALLS: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The ld.lld to compare with
    #[arg(long, default_value = "ld.lld")]
    lld: PathBuf,
    /// Where to put the workloads, which take 3 GB [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
    /// How many objects the plain workload has; the large one has ten times as many
    #[arg(long, default_value_t = 2000)]
    objects: usize,
    /// Leave out the large workload and the extreme call graphs
    #[arg(long)]
    quick: bool,
}

struct Workload {
    folder: PathBuf,
    list: PathBuf,
    bytes: u64,
}

impl Workload {
    fn new(shape: Shape, folder: PathBuf) -> Result<Self> {
        let (list, bytes) = shape.write(&folder)?;
        // Writing the inputs back to disk would slow whoever runs first.
        Command::new("sync").arg("-f").arg(&folder).status()?;
        Ok(Self { folder, list, bytes })
    }

    /// Runs a command in the workload's folder, and removes its output untimed.
    fn run(&self, command: &mut Command) -> Result<Cost> {
        let cost = measure(command.current_dir(&self.folder).stderr(Stdio::null()))?;
        fs::remove_file(self.folder.join(OUTPUT))?;
        Ok(cost)
    }

    fn link(&self, linker: &Path) -> Result<Cost> {
        self.run(Command::new(linker).args(["-shared", "@inputs.rsp", "-o", OUTPUT]))
    }

    fn cat(&self) -> Result<Cost> {
        let output = File::create(self.folder.join(OUTPUT))?;
        self.run(Command::new("cat").args(fs::read_to_string(&self.list)?.lines()).stdout(output))
    }

    fn floor(&self) -> Result<Cost> {
        self.run(Command::new(std::env::current_exe()?).args(["link-floor", "inputs.rsp", OUTPUT]))
    }
}

pub(crate) fn run(harness: &Harness, args: &Args) -> Result<()> {
    let gfxlink = harness.program("ld-gfxlink")?;
    let work = tempfile::tempdir_in(args.work.clone().unwrap_or_else(std::env::temp_dir))?;
    let workload =
        |shape, name: &str| Workload::new(shape, std::path::absolute(work.path().join(name))?);
    let memory = |cost: Cost, peer: Cost| cost.peak_bytes as f64 / peer.peak_bytes as f64;

    let (plain, lds) = (
        workload(Shape::Plain(args.objects), "plain")?,
        workload(Shape::Lds(args.objects), "lds")?,
    );
    println!("\n{} objects, {} MB\n", args.objects, plain.bytes / 1_000_000);
    let costs = harness.compare(&[
        ("gfxlink", &|| plain.link(&gfxlink)),
        ("ld.lld", &|| plain.link(&args.lld)),
        ("cat", &|| plain.cat()),
        ("mapping and copying the code", &|| plain.floor()),
        ("gfxlink, with LDS", &|| lds.link(&gfxlink)),
    ])?;
    println!("\ngfxlink's peak memory is {:.0}% of ld.lld's", 100. * memory(costs[0], costs[1]));

    let two = workload(Shape::Plain(2), "two")?;
    println!("\n2 objects\n");
    let costs = harness
        .compare(&[("gfxlink", &|| two.link(&gfxlink)), ("ld.lld", &|| two.link(&args.lld))])?;
    let [ours, theirs] = [costs[0], costs[1]].map(|cost| cost.wall_seconds * 1e3);
    println!(
        "\n{ours:.2} ms against {theirs:.2} ms; the library call takes {:.3} ms",
        library_call()? * 1e3
    );
    if args.quick {
        return Ok(());
    }

    for (shape, name) in [
        (Shape::Plain(args.objects * 10), "ten times the objects"),
        (Shape::Chain, "a chain of 100,000"),
        (Shape::Cycle, "a cycle of 100,000"),
        (Shape::Dense, "10,000 kernels that reach everything"),
    ] {
        let other = workload(shape, "other")?;
        println!("\n{name}, {} MB\n", other.bytes / 1_000_000);
        let costs = harness
            .compare(&[("plain", &|| plain.link(&gfxlink)), (name, &|| other.link(&gfxlink))])?;
        let per_byte = (costs[1].wall_seconds / other.bytes as f64)
            / (costs[0].wall_seconds / plain.bytes as f64);
        println!(
            "\n{per_byte:.2} times the time per input byte; {:.1} times the memory",
            memory(costs[1], costs[0])
        );
        if matches!(shape, Shape::Plain(_)) {
            println!("\nHow the machine itself scales, in mapping and copying the code\n");
            harness.compare(&[("plain", &|| plain.floor()), (name, &|| other.floor())])?;
        }
        fs::remove_dir_all(&other.folder)?;
    }
    Ok(())
}

/// The median time of linking two objects in memory, in seconds.
fn library_call() -> Result<f64> {
    let objects = [0, 1].map(|file| Shape::Plain(2).object(file));
    let inputs = [Input::object("0.o", &objects[0]), Input::object("1.o", &objects[1])];
    let time = |_| {
        let start = Instant::now();
        std::hint::black_box(gfxlink_linker::link(&inputs, &Options::default())?);
        Ok(start.elapsed())
    };
    let mut times = (0..LIBRARY_CALLS).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}
