//! The rest of `ld.lld`'s options: those that gfxlink need not or cannot carry out.

use super::flags::Effect::{self, Needless, Refused, Unheeded};
use super::flags::{Flag, Takes};

const BARE: Takes = Takes::Nothing;
const VALUE: Takes = Takes::Value("VALUE");
const EITHER: Takes = Takes::Optional("VALUE");

const fn flags(effect: Effect, takes: Takes, spellings: &'static str) -> Flag {
    Flag { spellings, takes, help: "", effect }
}

const fn refused(spellings: &'static str, why: &'static str) -> Flag {
    flags(Refused(why), EITHER, spellings)
}

const REPORT: Effect =
    Unheeded("gfxlink makes no such report; it has -Map, --verbose, --time and `gfxlink why`");
const ORDER: Effect = Unheeded("code stays in the order of the inputs");

#[rustfmt::skip]
pub(super) const OTHER_FLAGS: &[Flag] = &[
    // A code object is always a shared object that binds its own symbols and loads no other.
    flags(Needless, BARE,
        "-shared -Bshareable --no-pie -Bdynamic --dy --call_shared -Bstatic -static --dn --non_shared -Bsymbolic \
         -Bsymbolic-functions -Bsymbolic-non-weak -Bsymbolic-non-weak-functions -Bno-symbolic -E --export-dynamic \
         --no-export-dynamic --as-needed --no-as-needed --no-add-needed --no-copy-dt-needed-entries \
         --allow-shlib-undefined --no-allow-shlib-undefined --no-dynamic-linker --enable-new-dtags \
         --disable-new-dtags --gnu-unique --no-gnu-unique --apply-dynamic-relocs --no-apply-dynamic-relocs \
         --no-use-android-relr-tags --eh-frame-hdr --no-eh-frame-hdr"),
    flags(Needless, VALUE,
        "-h --soname -R --rpath --rpath-link --dynamic-linker --hash-style --dynamic-list --export-dynamic-symbol \
         --export-dynamic-symbol-list"),
    // Archives are searched wherever they stand, and only in the folders of `-L`.
    flags(Needless, BARE,
        "-( -) --start-group --end-group --warn-backrefs --no-warn-backrefs --nostdlib --dependent-libraries \
         --no-dependent-libraries --no-fortran-common --no-fat-lto-objects"),
    flags(Needless, VALUE, "--warn-backrefs-exclude -plugin"),
    // These allow an optimisation, or forbid one that gfxlink does not make.
    flags(Needless, BARE,
        "--relax --no-relax --branch-to-branch --no-branch-to-branch --optimize-bb-jumps --no-optimize-bb-jumps \
         --ignore-data-address-equality --ignore-function-address-equality --no-call-graph-profile-sort \
         --mmap-output-file --no-mmap-output-file --no-keep-memory --sort-common"),
    flags(Needless, VALUE, "--icf --keep-unique --call-graph-profile-sort"),
    // The layout is that already, or they matter only to a linker script or a partial link.
    flags(Needless, BARE,
        "-EL --rosegment --no-rosegment --xosegment --no-xosegment --no-execute-only --no-nmagic --no-omagic \
         --check-sections --no-check-sections --enable-non-contiguous-regions --force-group-allocation \
         --no-gdb-index --no-debug-names --no-ctors-in-init-array -g -Qy"),
    flags(Needless, VALUE, "--orphan-handling"),
    // The form of messages, and warnings of what is no fault in a code object.
    flags(Needless, BARE,
        "--demangle --no-demangle --no-color-diagnostics --vs-diagnostics --error-unresolved-symbols --warn-common \
         --no-warn-common --warn-ifunc-textrel --no-warn-ifunc-textrel --no-warn-mismatch --warn-symbol-ordering \
         --no-warn-symbol-ordering --warn-once --warn-execstack --no-warn-execstack --warn-rwx-segments \
         --no-warn-rwx-segments --warn-shared-textrel --no-print-gc-sections --no-print-icf-sections \
         --print-icf-sections --verbose-bp-section-orderer --detect-odr-violations"),
    flags(Needless, EITHER, "--color-diagnostics"),
    flags(Needless, VALUE, "--time-trace-granularity"),
    // They steer the code of other processors.
    flags(Needless, BARE,
        "--fix-cortex-a53-843419 --fix-cortex-a8 --merge-exidx-entries --no-merge-exidx-entries --pic-veneer \
         --target1-abs --target1-rel --pcrel-optimize --no-pcrel-optimize --toc-optimize --no-toc-optimize \
         --no-power10-stubs --relax-gp --no-relax-gp --long-plt --secure-plt"),
    flags(Needless, EITHER, "--power10-stubs"),
    flags(Needless, VALUE, "--target2 --split-stack-adjust-size"),

    flags(REPORT, BARE, "-t --trace --cref --print-memory-usage --stats"),
    flags(REPORT, EITHER, "--print-gc-sections --time-trace"),
    flags(REPORT, VALUE,
        "-y --trace-symbol --why-extract --why-live --print-archive-stats --print-symbol-order --reproduce"),
    flags(ORDER, BARE, "--bp-compression-sort-startup-functions"),
    flags(ORDER, VALUE,
        "--bp-compression-sort --bp-compression-sort-section --bp-startup-sort --irpgo-profile \
         --call-graph-ordering-file --shuffle-sections --randomize-section-padding"),
    flags(Unheeded("gfxlink makes no index of debug information, and debuggers do without"), BARE,
        "--gdb-index --debug-names"),
    flags(Unheeded("a link with errors writes nothing"), BARE, "--noinhibit-exec"),
    flags(Unheeded("gfxlink runs no script on errors"), VALUE, "--error-handling-script"),
    flags(Unheeded("such an object's machine code is linked, not its bitcode"), BARE, "--fat-lto-objects"),
    flags(Unheeded("the note belongs in the host's file, which holds the code object"), VALUE, "--package-metadata"),

    refused("-r --relocatable",
        "a partial link is not supported: a kernel's needs and LDS are known only for the whole program\n\
         help: put the objects into an archive instead"),
    refused("--pie --pic-executable", "the GPU's loader takes only shared objects\nhelp: use -shared"),
    refused("-T --script -dT --default-script --section-start -Ttext -Tdata -Tbss -Ttext-segment -n --nmagic -N \
             --omagic --execute-only --unique",
        "the GPU's loader sets the layout of a code object, so it cannot be chosen\nhelp: leave the flag out"),
    refused("--symbol-ordering-file --sort-section",
        "sections stay in the order of the inputs\nhelp: give the inputs in the order that you need"),
    refused("--wrap --defsym --just-symbols",
        "a name means only what an input defines, since each function's needs are recorded beside it\n\
         help: define the function or an alias in the source"),
    refused("--exclude-libs --retain-symbols-file",
        "only a version script hides symbols\nhelp: use --version-script"),
    refused("--undefined-glob --fortran-common",
        "a member of an archive is taken only for an undefined name\nhelp: use -u or --whole-archive"),
    refused("--remap-inputs --remap-inputs-file", "inputs are read as they are named\nhelp: name the other file"),
    refused("--init --fini",
        "the GPU's loader calls no such function\nhelp: use __attribute__((constructor)) or ((destructor))"),
    refused("-f --auxiliary -F --filter", "the GPU's loader loads no other library\nhelp: leave the flag out"),
    refused("-q --emit-relocs", "the inputs' relocations are not kept\nhelp: -Map tells where everything went"),
    refused("--compress-sections", "only debug sections can be compressed\nhelp: use --compress-debug-sections"),
    refused("--use-android-relr-tags --android-memtag-note -EB --be8 --cmse-implib --in-implib --out-implib",
        "it is for another processor or system\nhelp: leave the flag out"),
    refused("--thinlto-single-module --thinlto-index-only --thinlto-emit-imports-files --thinlto-emit-index-files \
             --thinlto-object-suffix-replace --thinlto-prefix-replace",
        "gfxlink makes no ThinLTO index\nhelp: use --launcher to spread the work"),
];
