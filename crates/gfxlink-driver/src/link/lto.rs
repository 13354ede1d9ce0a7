//! The options of `ld.lld`'s LTO. A few are gfxlink's to carry out; the rest go to each compile.

use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Options that go to the compiler as they are, and whether each needs a value.
const PASSED_ON: [(&str, bool); 26] = [
    ("disable-verify", false),
    ("load-pass-plugin", true),
    ("lto-aa-pipeline", true),
    ("lto-basic-block-address-map", false),
    ("lto-basic-block-sections", true),
    ("lto-cs-profile-file", true),
    ("lto-cs-profile-generate", false),
    ("lto-debug-pass-manager", false),
    ("lto-emit-asm", false),
    ("lto-emit-llvm", false),
    ("lto-known-safe-vtables", true),
    ("lto-newpm-passes", true),
    ("lto-pgo-warn-mismatch", false),
    ("lto-sample-profile", true),
    ("lto-unique-basic-block-section-names", false),
    ("lto-validate-all-vtables-have-type-infos", false),
    ("lto-whole-program-visibility", false),
    ("no-lto-basic-block-address-map", false),
    ("no-lto-pgo-warn-mismatch", false),
    ("no-lto-unique-basic-block-section-names", false),
    ("no-lto-validate-all-vtables-have-type-infos", false),
    ("no-lto-whole-program-visibility", false),
    ("opt-remarks-format", true),
    ("opt-remarks-hotness-threshold", true),
    ("opt-remarks-passes", true),
    ("opt-remarks-with-hotness", false),
];

/// How the names of the other options start. All need a value.
const OTHERS: [&str; 6] = [
    "opt-remarks-filename",
    "lto-partitions",
    "thinlto-jobs",
    "thinlto-cache-",
    "thinlto-distributor",
    "thinlto-remote-",
];

/// Their values are files to read.
const NAME_FILES: [&str; 3] = ["load-pass-plugin", "lto-cs-profile-file", "lto-sample-profile"];

/// These steer only how LTO splits its work, or name sections, which the link merges anyway.
const WITHOUT_EFFECT: [&str; 4] =
    ["force-import-all", "avail-extern-", "function-sections", "data-sections"];

type Applied = Result<(), String>;

#[derive(Clone, Debug, Default)]
pub(super) struct Flags {
    /// From `-plugin-opt=mcpu=`.
    pub(super) mcpu: Option<String>,
    /// From `-plugin-opt=-mattr=`, such as `+xnack`.
    pub(super) features: Vec<String>,
    /// From `-plugin-opt=O` or `--lto-O`.
    pub(super) optimization: Option<u8>,
    /// From `--lto-CGO`.
    pub(super) codegen_level: Option<u8>,
    /// From `-mllvm` and `-plugin-opt=-`.
    pub(super) llvm_options: Vec<String>,
    /// Words for `ld.lld`.
    pub(super) passed_on: Vec<String>,
    /// Where the optimisation record goes.
    pub(super) record: Option<PathBuf>,
    /// The files that the options name for LTO to read.
    pub(super) files: Vec<PathBuf>,
    /// Those that they name for it to write.
    pub(super) written: Vec<PathBuf>,
    pub(super) jobs: Option<NonZeroUsize>,
    pub(super) save_temps: bool,
}

/// Whether the option of this name, without dashes, needs a value. Nothing if it is not LTO's.
pub(super) fn needs_value(name: &str) -> Option<bool> {
    let passed = PASSED_ON.iter().find(|(own, _)| *own == name).map(|it| it.1);
    passed.or((name == "lto" || OTHERS.iter().any(|start| name.starts_with(start))).then_some(true))
}

pub(super) fn level(digit: &str) -> Result<u8, String> {
    digit.parse().ok().filter(|&level| level <= 3).ok_or_else(|| "the levels are 0 to 3".into())
}

impl Flags {
    /// Takes an option that [`needs_value`] knows.
    pub(super) fn option(&mut self, name: &str, value: Option<&str>) -> Applied {
        self.files.extend(value.filter(|_| NAME_FILES.contains(&name)).map(Into::into));
        match (name, value) {
            ("opt-remarks-filename", Some(path)) => {
                self.record = (!path.is_empty()).then(|| path.into())
            }
            ("thinlto-jobs", Some("all")) => self.jobs = None,
            ("thinlto-jobs", Some(count)) => {
                self.jobs = NonZeroUsize::new(
                    count.parse().map_err(|_| "expected a number of jobs, or all")?,
                );
            }
            _ if PASSED_ON.iter().all(|(own, _)| *own != name) => {}
            // Only this spelling takes its value in the same word.
            (_, Some(value)) if name.starts_with("opt-remarks-") => {
                self.passed_on.push(format!("-plugin-opt={name}={value}"));
            }
            (_, Some(value)) => self.passed_on.push(format!("--{name}={value}")),
            (_, None) => self.passed_on.push(format!("--{name}")),
        }
        Ok(())
    }

    /// Takes what follows `-plugin-opt=`.
    pub(super) fn plugin_option(&mut self, option: &str) -> Applied {
        let (name, value) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        match (name, value) {
            _ if option.starts_with('-') => self.llvm_option(option),
            ("mcpu", Some(gpu)) => self.mcpu = Some(gpu.into()),
            ("save-temps", None) => self.save_temps = true,
            (_, None) if name.starts_with('O') => self.optimization = Some(level(&name[1..])?),
            ("thinlto", None) => {}
            ("dwo_dir" | "obj-path" | "stats-file" | "time-trace", Some(_)) => {
                self.written.extend(value.filter(|path| !path.is_empty()).map(Into::into));
                self.passed_on.push(format!("-plugin-opt={option}"));
            }
            _ => return self.alias(name, value),
        }
        Ok(())
    }

    /// Takes a plugin's option that is another spelling of one of `ld.lld`'s.
    fn alias(&mut self, name: &str, value: Option<&str>) -> Applied {
        let long_name = match (name, value) {
            ("jobs", _) => "thinlto-jobs".into(),
            ("cs-profile-path", _) => "lto-cs-profile-file".into(),
            _ if needs_value(name).is_some() => name.into(),
            _ if name.starts_with("thinlto-") => {
                return Err(
                    "gfxlink makes no ThinLTO index: use --launcher to spread the work".into()
                );
            }
            _ => format!("lto-{name}"),
        };
        if needs_value(&long_name) != Some(value.is_some()) {
            return Err(
                "expected mcpu=GPU, O0 to O3, an option of ld.lld's LTO, or an LLVM option \
                        that starts with a dash"
                    .into(),
            );
        }
        self.option(&long_name, value)
    }

    pub(super) fn llvm_option(&mut self, option: &str) {
        let name = option.trim_start_matches('-');
        if let Some(features) = name.strip_prefix("mattr=") {
            self.features.extend(features.split(',').filter(|it| !it.is_empty()).map(Into::into));
        } else if !WITHOUT_EFFECT.iter().any(|prefix| name.starts_with(prefix)) {
            self.llvm_options.push(option.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Flags;

    #[test]
    fn the_plugins_spellings_mean_what_they_mean_to_lld() {
        let mut flags = Flags::default();
        for option in [
            "sample-profile=a=b",
            "emit-llvm",
            "cs-profile-path=p",
            "jobs=3",
            "lto-partitions=8",
            "opt-remarks-filename=r",
        ] {
            flags.plugin_option(option).unwrap();
        }
        assert_eq!(
            flags.passed_on,
            ["--lto-sample-profile=a=b", "--lto-emit-llvm", "--lto-cs-profile-file=p"]
        );
        assert_eq!((flags.jobs.unwrap().get(), flags.record.as_deref()), (3, Some("r".as_ref())));
        for wrong in
            ["sample-profile", "emit-llvm=1", "jobs=many", "O7", "nonsense", "thinlto-index-only"]
        {
            assert!(flags.plugin_option(wrong).is_err(), "{wrong}");
        }
    }
}
