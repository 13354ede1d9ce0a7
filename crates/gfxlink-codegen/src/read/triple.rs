//! What a target triple says.

/// Whether it is a triple for AMD GPUs under HSA.
pub(crate) fn is_ours(triple: &str) -> bool {
    (triple.starts_with("amdgcn-") || triple.starts_with("amdgpu")) && triple.contains("-amdhsa")
}

/// From LLVM 24 on, a triple such as `amdgpu9.0a-amd-amdhsa` names the processor. One that names a
/// whole family, such as `amdgpu10.3`, also serves for libraries, so it settles nothing.
pub(crate) fn processor(triple: &str) -> Option<String> {
    let (major, minor) = triple.strip_prefix("amdgpu")?.split('-').next()?.split_once('.')?;
    (minor.len() == 2).then(|| format!("gfx{major}{minor}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_whole_version_names_a_processor() {
        let triples = [
            "amdgpu9.0a-amd-amdhsa",
            "amdgpu11.00-amd-amdhsa",
            "amdgpu10.3-amd-amdhsa",
            "amdgcn-amd-amdhsa",
        ];
        let names = triples.map(super::processor);
        assert_eq!(
            names.each_ref().map(Option::as_deref),
            [Some("gfx90a"), Some("gfx1100"), None, None]
        );
    }
}
