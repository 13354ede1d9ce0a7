//! Paths that name a GPU or a family, as those of the code that a library loads by itself do:
//! `Kernels.so-000-gfx90a.hsaco`, `amd-gfx11xx/attention.aks2`.

use std::fmt;

use gfxlink_abi::target::Processor;

/// What follows each `gfx` in a name, in lower case.
fn models(name: &str) -> Vec<String> {
    let lower = name.to_ascii_lowercase();
    let rests =
        lower.split("gfx").skip(1).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    rests.map(|rest| rest.chars().take_while(char::is_ascii_alphanumeric).collect()).collect()
}

/// The last part of a path that names a GPU.
pub(crate) struct NamedPath<'a> {
    /// The path up to that part, with its `/`. The files for other GPUs are below it too.
    pub(crate) folder: &'a str,
    models: Vec<String>,
}

impl<'a> NamedPath<'a> {
    pub(crate) fn of(path: &'a str) -> Option<Self> {
        let mut start = path.len();
        path.split_inclusive('/').rev().find_map(|name| {
            start -= name.len();
            let models = models(name);
            (!models.is_empty()).then(|| Self { folder: &path[..start], models })
        })
    }

    /// Whether the name may stand for this processor: `x` is any digit, `gfx11` a whole
    /// generation, and `gfx90a68` one size of a gfx90a.
    pub(crate) fn may_mean(&self, processor: Processor) -> bool {
        let own = &models(processor.name())[0];
        let agree = |(named, own)| named == b'x' || named == own;
        self.models.iter().any(|model| model.bytes().zip(own.bytes()).all(agree))
    }
}

impl fmt::Display for NamedPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gfx{}", self.models[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_name_of_a_gpu_counts() {
        let read = |path| {
            let named = NamedPath::of(path)?;
            let known = ["gfx90a", "gfx942", "gfx1100", "gfx1151", "gfx11-generic"].into_iter();
            let meant = known.filter(|it| named.may_mean(Processor::from_name(it).unwrap()));
            Some(format!("{} {}", named.folder, meant.collect::<Vec<_>>().join(" ")))
        };
        assert_eq!(read("lib/K.so-000-gfx90a-xnack+.hsaco").unwrap(), "lib/ gfx90a");
        assert_eq!(read("a/amd-gfx11xx/b/c").unwrap(), "a/ gfx1100 gfx1151 gfx11-generic");
        assert_eq!(read("sdk_gfx110X/db/gfx90a68.kdb").unwrap(), "sdk_gfx110X/db/ gfx90a");
        assert_eq!(read("blas_GFX94X_gfx1151.kpack").unwrap(), " gfx942 gfx1151 gfx11-generic");
        assert_eq!(read("gfxlink/libgfx.so"), None);
    }
}
