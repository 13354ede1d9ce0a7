//! Synthetic link inputs: gfx90a objects of about 100 KB that call each other.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gfxlink_testkit::Random;
use gfxlink_testkit::objects::{Function, Linkage, Object};

const FUNCTIONS: usize = 30;
const KERNELS: usize = 3;
/// Calls go to a deeper layer only, which bounds the stack.
const LAYERS: usize = 10;
const CALLS: usize = 6;
const PADDING: usize = 1760;
const SHARED_VARIABLES: usize = 200;

const LONG_PATH: usize = 100_000;
const DENSE_KERNELS: usize = 10_000;
const DENSE_VARIABLES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// This many objects, each with 30 functions that call 6 others, and 3 kernels.
    Plain(usize),
    /// The same, with 200 shared LDS variables and a tile for each kernel.
    Lds(usize),
    /// One chain of 100,000 calls.
    Chain,
    /// One cycle of 100,000 calls.
    Cycle,
    /// 10,000 kernels that all reach 10,000 address-taken functions and 1,000 LDS variables.
    Dense,
}

fn function_name(number: usize) -> String {
    let (file, index) = (number / FUNCTIONS, number % FUNCTIONS);
    format!("_ZN7physics6detail12unit{file:08}14evaluate{index:06}EPKdRNS_5StateEi")
}

fn kernel_name(file: usize, index: usize) -> String {
    format!("_Z16step{file:08}_{index:03}Pd")
}

fn sized(function: Function, random: &mut Random) -> Function {
    function.flags(1).sgprs(random.within(34..96)).vgprs(random.within(8..128)).padding(PADDING)
}

impl Shape {
    fn files(self) -> usize {
        match self {
            Self::Plain(files) | Self::Lds(files) => files,
            Self::Chain | Self::Cycle => LONG_PATH.div_ceil(FUNCTIONS),
            Self::Dense => DENSE_KERNELS.div_ceil(FUNCTIONS),
        }
    }

    pub(crate) fn object(self, file: usize) -> Vec<u8> {
        let mut random = Random::new(file as u64);
        match self {
            Self::Plain(_) | Self::Lds(_) => self.layered(file, &mut random),
            Self::Chain | Self::Cycle => self.path(file, &mut random),
            Self::Dense => dense(file, &mut random),
        }
        .bytes()
    }

    fn layered(self, file: usize, random: &mut Random) -> Object {
        let (mut object, has_lds) = (Object::new("gfx90a"), matches!(self, Self::Lds(_)));
        let with_calls = |function: Function, first_layer: usize, random: &mut Random| {
            let deeper: Vec<_> =
                (0..FUNCTIONS).filter(|index| index % LAYERS >= first_layer).collect();
            let function = sized(function, random).stack(16 * random.within(0..8));
            (0..if deeper.is_empty() { 0 } else { CALLS }).fold(function, |function, _| {
                function.calls(&function_name(
                    random.below(self.files()) * FUNCTIONS + random.pick(&deeper),
                ))
            })
        };
        let mut declared = Vec::new();
        for index in 0..FUNCTIONS {
            let mut function =
                Function::new(&function_name(file * FUNCTIONS + index)).linkage(Linkage::Hidden);
            if has_lds && random.percent(5) {
                let number = random.below(SHARED_VARIABLES);
                let name = format!("shared_tile_{number}");
                function = function.uses(&name);
                if !declared.contains(&number) {
                    declared.push(number);
                    object = object.lds(&name, 16 * (1 + number as u64 % 8), 16);
                }
            }
            object = object.with(with_calls(function, index % LAYERS + 1, random));
        }
        for name in (0..KERNELS).map(|index| kernel_name(file, index)) {
            let mut kernel = Function::kernel(&name);
            if has_lds {
                let tile = format!("tile_of{name}");
                kernel = kernel.uses(&tile);
                object = object.lds(&tile, 256 * u64::from(random.within(1..64)), 16);
            }
            object = object.with(with_calls(kernel, 0, random));
        }
        object
    }

    fn path(self, file: usize, random: &mut Random) -> Object {
        let mut object = Object::new("gfx90a");
        for number in (file * FUNCTIONS..LONG_PATH).take(FUNCTIONS) {
            let mut function = Function::new(&function_name(number)).linkage(Linkage::Hidden);
            if number + 1 < LONG_PATH || self == Self::Cycle {
                function = function.calls(&function_name((number + 1) % LONG_PATH));
            }
            object = object.with(sized(function, random));
        }
        (0..KERNELS).fold(object, |object, index| {
            object.with(
                sized(Function::kernel(&kernel_name(file, index)), random).calls(&function_name(0)),
            )
        })
    }

    /// Writes the objects, and returns the response file that lists them and their total size.
    pub(super) fn write(self, folder: &Path) -> Result<(PathBuf, u64)> {
        fs::create_dir_all(folder)?;
        let (mut list, mut size) = (String::new(), 0);
        for file in 0..self.files() {
            let (name, bytes) = (format!("unit{file}.o"), self.object(file));
            fs::write(folder.join(&name), &bytes)?;
            list += &(name + "\n");
            size += bytes.len() as u64;
        }
        fs::write(folder.join("inputs.rsp"), list)?;
        Ok((folder.join("inputs.rsp"), size))
    }
}

fn dense(file: usize, random: &mut Random) -> Object {
    (file * FUNCTIONS..DENSE_KERNELS).take(FUNCTIONS).fold(
        Object::new("gfx90a"),
        |object, number| {
            let variable = format!("shared_tile_{}", number % DENSE_VARIABLES);
            let function = Function::new(&function_name(number)).linkage(Linkage::Hidden);
            let kernel = Function::kernel(&kernel_name(file, number % FUNCTIONS));
            object
                .lds(&variable, 16, 16)
                .with(sized(function, random).type_id("vl").uses(&variable))
                .with(sized(kernel, random).calls_pointer("vl"))
        },
    )
}
