//! The memory of compilers: how much is free for them, and how they get it.

use std::fs;
use std::path::Path;
use std::process::Command;

/// A short run of LLVM spends much of its time on page faults. Huge pages spare it most of them.
pub(crate) fn tune_allocator(command: &mut Command) -> &mut Command {
    const NAME: &str = "GLIBC_TUNABLES";
    // A `top_pad` stops the other two from adapting, so large blocks would be mapped anew each time.
    const HUGE_PAGES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:\
        glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456";
    command.env(NAME, std::env::var_os(NAME).unwrap_or(HUGE_PAGES.into()))
}

/// What the machine can spare, or less if a control group limits this process.
pub(super) fn available() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let machine =
        field(&fs::read_to_string("/proc/meminfo").ok()?, "MemAvailable:").map(|kib| kib << 10);
    machine.into_iter().chain(left_by_groups(Path::new("/sys/fs/cgroup"), &groups)).min()
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.split_whitespace().skip_while(|&word| word != name).nth(1)?.parse().ok()
}

/// Any group above this process may set the limit. Files that it only caches do not count as used.
fn left_by_groups(root: &Path, groups: &str) -> Option<u64> {
    let left = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, limit, used) = match controllers {
            "" => (root.to_owned(), "memory.max", "anon"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes", "total_rss"),
            _ => return None,
        };
        let in_group = |group: &Path| {
            let read = |name| fs::read_to_string(root.join(group).join(name)).ok();
            let used = read("memory.stat").and_then(|text| field(&text, used)).unwrap_or(0);
            Some(read(limit)?.trim().parse::<u64>().ok()?.saturating_sub(used))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(in_group).min()
    };
    groups.lines().filter_map(left).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_above_the_process_decides() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("job/step")).unwrap();
        for (file, text) in [
            ("job/memory.max", "1000\n"),
            ("job/memory.stat", "anon 300\nfile 650\n"),
            ("job/step/memory.max", "max\n"),
        ] {
            fs::write(root.path().join(file), text).unwrap();
        }
        assert_eq!(left_by_groups(root.path(), "3:cpu:/other\n0::/job/step\n"), Some(700));
        assert_eq!(left_by_groups(root.path(), "0::/\n"), None);
    }
}
