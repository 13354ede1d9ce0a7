//! `--save-temps`: a folder with the objects that the last link compiled.

use std::fs;
use std::path::{Path, PathBuf};

use gfxlink_codegen::Object;

use crate::output::{self, Inputs};
use crate::{Error, Result};

/// Names the objects in the folder that are ours, so that the next link removes those and no other.
const LIST: &str = ".saved";
const LONGEST_STEM: usize = 60;

/// Beside the output, if that is a file. A device's folder is no place for it.
pub(super) fn folder(output: Option<&Path>) -> PathBuf {
    let file = output.filter(|path| !output::is_stream(path));
    file.unwrap_or("a.out".as_ref()).with_added_extension("objects")
}

pub(super) fn save(objects: &[Object], folder: &Path, read: &Inputs) -> Result {
    fs::create_dir_all(folder).map_err(Error::io("write", folder))?;
    // With numbers of one width, a shell lists the objects in the order of the link.
    let digits = objects.len().saturating_sub(1).to_string().len();
    let name = |(number, object): (usize, &Object)| {
        let stem = Path::new(&object.name).file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.replace(|c: char| c.is_whitespace() || c.is_control(), "-");
        format!("{number:0digits$}-{}.o", stem.chars().take(LONGEST_STEM).collect::<String>())
    };
    let names: Vec<_> = objects.iter().enumerate().map(name).collect();
    names.iter().try_for_each(|name| read.protect(&folder.join(name)))?;

    let list = folder.join(LIST);
    let earlier = fs::read_to_string(&list).unwrap_or_default();
    let stale = earlier.lines().filter(|name| name.ends_with(".o") && !name.contains('/'));
    for path in stale
        .map(|name| folder.join(name))
        .filter(|path| path.is_file() && read.protect(path).is_ok())
    {
        fs::remove_file(&path).map_err(Error::io("remove", &path))?;
    }
    output::write_file(&list, names.join("\n").as_bytes(), read)?;
    names
        .iter()
        .zip(objects)
        .try_for_each(|(name, object)| output::write_file(&folder.join(name), &object.bytes, read))
}
