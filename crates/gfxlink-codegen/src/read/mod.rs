//! From bitcode to IR text and an index. Clang does the decoding, so no LLVM is linked in.
//!
//! Both are cached by the file's contents. A link loads every index, but only the text of the files
//! that a unit to be compiled takes something from.

mod assembly;
mod bitstream;
mod index;
mod indexer;
mod lists;
pub(crate) mod triple;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gfxlink_abi::magic::is_bitcode;
use gfxlink_abi::sort::Sort;
use gfxlink_abi::threads::{self, Grain};
use gfxlink_linker::Input;

use crate::error::{Error, Result};
use crate::ir::TRIPLE;
use crate::key::Key;
use crate::session::Session;
use crate::toolchain::{Children, files};
pub(crate) use bitstream::producer;
pub(crate) use index::{ANNOTATED, Features, Flag, Index, Reference, Symbol, UnnamedAddress, Used};
pub(crate) use indexer::{index, index_parsed};

/// Starting clang costs more than decoding a small file, so one process takes several.
const MOST_FILES_AT_ONCE: usize = 64;

/// A bitcode file of the link.
#[derive(Default)]
pub(crate) struct File<'a> {
    /// Its position among the inputs.
    pub(crate) input: usize,
    pub(crate) name: &'a str,
    pub(crate) bytes: &'a [u8],
    pub(crate) contents: Key,
    pub(crate) index: Index,
    /// Its IR, compressed, since a large program's would not fit in memory.
    packed: OnceLock<Vec<u8>>,
}

impl<'a> File<'a> {
    /// A file that is given as IR text.
    pub(crate) fn of_text(input: usize, name: &'a str, text: &str) -> Result<Self> {
        let index = index(text).map_err(|error| Error::input(name, error))?;
        Ok(Self {
            input,
            name,
            contents: Key::of(text),
            index,
            packed: pack(text).into(),
            bytes: &[],
        })
    }

    /// The name that its author knows: a driver's temporary files have random ones.
    pub(crate) fn label(&self) -> &str {
        if self.index.source.is_empty() { self.name } else { &self.index.source }
    }

    /// Its IR, after [`load_texts`].
    pub(crate) fn text(&self) -> Result<String> {
        let packed = self.packed.get().map_or(&[][..], Vec::as_slice);
        let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
        let bytes = zstd::bulk::decompress(packed, size as usize);
        let bytes = bytes.map_err(|error| Error::input(self.name, error))?;
        String::from_utf8(bytes).map_err(|error| Error::input(self.name, error))
    }
}

fn pack(text: &str) -> Vec<u8> {
    zstd::bulk::compress(text.as_bytes(), -1).expect("compressing in memory does not fail")
}

/// The bitcode among the inputs.
pub(crate) fn read<'a>(session: &Session, inputs: &'a [Input<'a>]) -> Result<Vec<File<'a>>> {
    let recall = |(input, source): (usize, &'a Input<'a>)| {
        let (name, bytes, contents) = (source.name(), source.bytes(), Key::of(source.bytes()));
        let entry = session.store.get(session.key("index").and(contents));
        let index = entry.and_then(|entry| postcard::from_bytes(&entry).ok());
        let is_known = index.is_some();
        (
            File {
                input,
                name,
                bytes,
                contents,
                index: index.unwrap_or_default(),
                ..File::default()
            },
            is_known,
        )
    };
    let bitcode = inputs.iter().enumerate().filter(|(_, input)| is_bitcode(input.bytes()));
    let (mut files, known): (Vec<_>, Vec<_>) =
        threads::consume(bitcode.collect(), Grain::Runs, recall).into_iter().unzip();
    let unknown: Vec<_> =
        files.iter().zip(known).filter(|(_, known)| !known).map(|it| it.0).collect();
    let indexes = decode(session, &unknown, |file, text| {
        let index = index(text).map_err(|error| Error::input(file.name, error))?;
        let entry = postcard::to_allocvec(&index).expect("an index has only plain data");
        session.store.put(session.key("index").and(file.contents), &entry);
        Ok((file.input, index))
    })?;
    for (input, index) in indexes {
        let at = files.partition_point(|file| file.input < input);
        files[at].index = index;
    }
    Ok(files)
}

/// Makes [`File::text`] ready for these files.
pub(crate) fn load_texts(session: &Session, files: &[&File]) -> Result<()> {
    let is_missing = |file: &&File| {
        file.packed.get().is_none()
            && session
                .store
                .get(session.key("text").and(file.contents))
                .map(|it| file.packed.set(it))
                .is_none()
    };
    let missing: Vec<_> = files.iter().copied().filter(is_missing).collect();
    decode(session, &missing, |_, _| Ok(())).map(drop)
}

/// Decodes the files, keeps their texts, and returns what `then` makes of each.
fn decode<T: Send>(
    session: &Session,
    files: &[&File],
    then: impl Fn(&File, &str) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut by_triple = BTreeMap::<_, Vec<_>>::new();
    for &file in files {
        // If the file is damaged, clang will say how.
        by_triple
            .entry(bitstream::triple(file.bytes).unwrap_or(TRIPLE.into()))
            .or_default()
            .push(file);
    }
    let mut batches: Vec<(&str, Vec<&File>)> = Vec::new();
    for (triple, files) in &mut by_triple {
        if !triple::is_ours(triple) {
            let cause = format!("this bitcode is not for {TRIPLE}, but for {triple}");
            return Err(Error::input(files[0].name, cause));
        }
        files.order_by(|file| std::cmp::Reverse(file.bytes.len()));
        let count =
            files.len().div_ceil(MOST_FILES_AT_ONCE).max(session.pool.cores()).min(files.len());
        let batch =
            |first| (triple.as_str(), files.iter().copied().skip(first).step_by(count).collect());
        batches.extend((0..count).map(batch));
    }
    let made = session.run_here(&batches, |(triple, files), children| {
        let folder = session.folder()?;
        let paths: Vec<_> =
            files.iter().map(|it| folder.path().join(format!("{}.bc", it.input))).collect();
        files.iter().zip(&paths).try_for_each(|(file, path)| files::write(path, file.bytes))?;
        let names: Vec<_> = files.iter().map(|file| file.name).collect();
        print(session, triple, &paths, &names, children)?;
        let finish = |(file, path): (&&File, &PathBuf)| {
            let text = files::read_text(&path.with_extension("ll"))?;
            let packed = file.packed.get_or_init(|| pack(&text));
            session.store.put(session.key("text").and(file.contents), packed);
            then(file, &text)
        };
        files.iter().zip(&paths).map(finish).collect::<Result<Vec<T>>>()
    })?;
    Ok(made.into_iter().flatten().collect())
}

/// Writes each bitcode file's text beside it, with the extension `ll`.
pub(crate) fn print(
    session: &Session,
    triple: &str,
    paths: &[impl AsRef<Path>],
    names: &[&str],
    children: &Children,
) -> Result<()> {
    session.convert(triple, "-emit-llvm", paths, names, children).map(drop)
}
