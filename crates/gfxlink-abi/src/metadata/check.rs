//! Whether the values of a program make sense, among themselves and beside the code.

use std::collections::HashSet;

use super::machine::{Launch, Machine, code_name};
use super::{Argument, ArgumentKind, Dialect, ElementType, Kernel, Program, Scale};
use crate::problem::Problem;
use crate::target::{Processor, Target, WaveSize};

/// Up to LLVM 10 a kernel could claim this workgroup size, though no runtime launches it.
const OLD_WORKGROUP_LIMIT: u32 = 2048;

impl Program {
    /// Finds impossible values, overlapping or misaligned arguments, and disagreements with the
    /// headers or descriptors. Missing keys are found when the document is read.
    pub fn check(&self, machine: &Machine) -> Vec<Problem> {
        let stated = self.target.as_ref().map(|text| text.parse::<Target>());
        let stated_processor = stated.clone().and_then(Result::ok).map(|target| target.processor);
        let processor = machine.processor().or(stated_processor);
        let mut checker =
            Checker { processor, problems: Vec::new(), at: self.origin.at, name: None };
        match (stated, processor) {
            (Some(Err(cause)), _) => checker.warning(format!("amdhsa.target: {cause}")),
            (Some(Ok(target)), Some(actual)) if target.processor != actual => {
                checker.error(format!("amdhsa.target is {target}, but the code is for {actual}"));
            }
            _ => {}
        }
        checker.program(self);
        let mut described = HashSet::new();
        for kernel in self.kernels() {
            (checker.at, checker.name) = (kernel.origin.at, kernel.name.as_deref());
            if code_name(kernel).is_some_and(|name| !described.insert(name)) {
                checker.error("it is described twice".into());
            }
            checker.values(kernel);
            checker.limits(kernel);
            match machine.launch_of(kernel) {
                Some(launch) => checker.launch(kernel, launch),
                None if machine.is_complete() => {
                    checker.error("the file has no header or descriptor for it".into());
                }
                None => {}
            }
            checker.arguments(kernel, self.dialect);
        }
        for (name, launch) in machine.kernels().filter(|(name, _)| !described.contains(name)) {
            (checker.at, checker.name) = (self.origin.at, Some(name));
            checker.warning(format!("it has a {}, but no metadata", launch.noun()));
        }
        checker.problems
    }
}

struct Checker<'a> {
    processor: Option<Processor>,
    problems: Vec<Problem>,
    /// The place and the kernel that the next problem is about.
    at: usize,
    name: Option<&'a str>,
}

impl Checker<'_> {
    fn about(&self, message: String) -> String {
        self.name.map_or(message.clone(), |name| format!("kernel `{name}`: {message}"))
    }

    fn error(&mut self, message: String) {
        self.problems.push(Problem::error(self.at, self.about(message)));
    }

    fn warning(&mut self, message: String) {
        self.problems.push(Problem::warning(self.at, self.about(message)));
    }

    fn program(&mut self, program: &Program) {
        let (dialect, usual) = (program.dialect, program.dialect.version());
        match program.version {
            Some([2, 1]) if dialect == Dialect::Runtime => {}
            Some(version) if version[0] != usual[0] => {
                self.error(format!("the version is {version:?}, but {dialect} has {usual:?}"));
            }
            Some(version) if version != usual => {
                self.warning(format!("the version is {version:?}, but {dialect} has {usual:?}"));
            }
            _ => {}
        }
        for format in program.printf.iter().flatten().filter(|format| !is_printf(format)) {
            self.warning(format!("the printf string `{format}` is not `id:count:size:…:format`"));
        }
    }

    fn values(&mut self, kernel: &Kernel) {
        // A zero says that the writer did not know.
        let lanes = kernel.wave_size.filter(|&size| size != Scale::Plain(0)).map(Scale::value);
        match (lanes.map(|lanes| lanes.and_then(WaveSize::from_lanes)), self.processor) {
            (Some(None), _) => self.error("the wave size is neither 32 nor 64".into()),
            (Some(Some(size)), Some(processor)) if !processor.supports(size) => {
                self.error(format!("{processor} has no waves of {} lanes", size.lanes()));
            }
            _ => {}
        }
        if let Some(Scale::Plain(align @ 1..)) = kernel.kernarg_align
            && !align.is_power_of_two()
        {
            self.error(format!("the kernarg alignment {align} is not a power of two"));
        }
        let limit = Processor::MAX_WORKGROUP_SIZE;
        match kernel.max_workgroup_size.filter(|size| !(1..=limit).contains(size)) {
            Some(size @ 1..=OLD_WORKGROUP_LIMIT) => {
                self.warning(format!("the largest workgroup is {size}, but {limit} can run"));
            }
            Some(size) => self.error(format!("the largest workgroup is {size}, not 1 to {limit}")),
            None => {}
        }
        if let Some(size) = kernel.required_workgroup_size {
            let items: u128 = size.into_iter().map(u128::from).product();
            let most = kernel.max_workgroup_size.unwrap_or(OLD_WORKGROUP_LIMIT);
            if items > most.into() {
                self.error(format!("the required workgroup {size:?} is above the largest, {most}"));
            }
        }
        if let Some(kind) =
            kernel.kind.as_deref().filter(|k| !["normal", "init", "fini"].contains(k))
        {
            self.error(format!("the kind `{kind}` is not `normal`, `init` or `fini`"));
        }
    }

    fn limits(&mut self, kernel: &Kernel) {
        let Some(processor) = self.processor else { return };
        let (vgprs, agprs) = (processor.addressable_vgprs(), processor.addressable_agprs());
        // Assembly often states the SGPRs that its descriptor allots, which are whole blocks.
        let sgpr_block = processor.sgpr_file().map_or(1, |(_, block)| block);
        for (what, count, limit) in [
            ("VGPRs", kernel.vgprs, processor.total_vgprs(vgprs, agprs)),
            ("AGPRs", kernel.agprs, agprs),
            ("SGPRs", kernel.sgprs, processor.max_total_sgprs().next_multiple_of(sgpr_block)),
            ("bytes of LDS", kernel.lds, processor.lds_limit()),
        ] {
            if let Some(count) = count.filter(|&count| count > limit) {
                self.error(format!("it claims {count} {what}, but {processor} has {limit}"));
            }
        }
    }

    fn launch(&mut self, kernel: &Kernel, launch: &Launch) {
        let (code, noun) = (launch.resources(self.processor), launch.noun());
        let wide = |number: Option<u32>| number.map(u64::from);
        let lanes = |kernel: &Kernel| wide(kernel.wave_size?.value().filter(|&lanes| lanes != 0));
        for (what, stated, actual) in [
            ("the LDS size", wide(kernel.lds), wide(code.lds)),
            ("the scratch size", wide(kernel.scratch), wide(code.scratch)),
            ("the wave size", lanes(kernel), lanes(&code)),
        ] {
            if let Some((stated, actual)) = stated.zip(actual).filter(|(a, b)| a != b) {
                self.error(format!(
                    "{what} is {stated} in the metadata, but {actual} in the {noun}"
                ));
            }
        }
        // Compilers have differed on hidden arguments, and on padding a count to its allocation.
        let is_header = matches!(launch, Launch::Header(_));
        let counts =
            [("VGPR count", kernel.vgprs, code.vgprs), ("SGPR count", kernel.sgprs, code.sgprs)];
        let counts = counts.map(|(what, stated, actual)| (what, wide(stated), wide(actual)));
        let sizes = [("kernarg size", kernel.kernarg_size, code.kernarg_size)];
        for (what, stated, actual) in counts.into_iter().filter(|_| is_header).chain(sizes) {
            if let Some((stated, actual)) = stated.zip(actual).filter(|(a, b)| a != b) {
                self.warning(format!(
                    "the {what} is {stated} in the metadata, but {actual} in the {noun}"
                ));
            }
        }
        if kernel.dynamic_stack == Some(true) && code.dynamic_stack.is_none() {
            self.warning(format!("the metadata has a dynamic stack, but the {noun} has none"));
        }
        let Some(processor) = self.processor else { return };
        let descriptor = launch.descriptor();
        for (what, used, allotted) in [
            ("VGPRs", kernel.vgprs, Some(descriptor.allocated_vgprs(processor))),
            ("SGPRs", kernel.sgprs, descriptor.owned_sgprs(processor)),
        ] {
            if let Some((used, allotted)) = used.zip(allotted).filter(|(a, b)| a > b) {
                self.error(format!("it uses {used} {what}, but the {noun} allots {allotted}"));
            }
        }
    }

    fn arguments(&mut self, kernel: &Kernel, dialect: Dialect) {
        let mut placed = Vec::with_capacity(kernel.arguments().len());
        for (index, (argument, offset)) in
            kernel.arguments().iter().zip(kernel.argument_offsets()).enumerate()
        {
            self.at = argument.origin.at;
            let aligns =
                [("alignment", argument.align), ("pointee alignment", argument.pointee_align)];
            for (what, align) in aligns {
                if let Some(align) = align.filter(|align| !align.is_power_of_two()) {
                    self.error(format!(
                        "the {what} {align} of argument {index} is not a power of two"
                    ));
                }
            }
            let (Some(offset), Some(size)) = (offset, argument.size) else { continue };
            let (needed, end) = (least_alignment(argument, size), offset + u64::from(size));
            if !offset.is_multiple_of(needed.into()) {
                self.error(format!(
                    "argument {index} is misaligned: its offset {offset} is not a multiple of {needed}"
                ));
            }
            // Before version 3 the size may leave out the hidden arguments.
            let counts =
                dialect.is_msgpack() || !argument.kind.is_some_and(ArgumentKind::is_hidden);
            if let Some(total) = kernel.kernarg_size.filter(|&total| counts && end > total) {
                self.error(format!(
                    "argument {index} ends at {end}, past the kernarg size {total}"
                ));
            }
            placed.extend((size > 0).then_some((offset, end, index)));
        }
        placed.sort_unstable();
        let mut furthest = (0, 0);
        for (offset, end, index) in placed {
            let (reach, other) = furthest;
            if offset < reach {
                let place = |index: usize| kernel.arguments()[index].origin.at;
                let message =
                    format!("argument {index} at offset {offset} overlaps argument {other}");
                let problem = Problem::error(place(index), self.about(message));
                self.problems
                    .push(problem.with_related(place(other), format!("this ends at {reach}")));
            }
            furthest = furthest.max((end, index));
        }
    }
}

/// What the kind or element type demands. A struct passed by value may be packed.
fn least_alignment(argument: &Argument, size: u32) -> u32 {
    use ElementType::*;
    match (argument.kind, argument.element_type) {
        (Some(ArgumentKind::ByValue), Some(I16 | U16 | F16)) => 2,
        (Some(ArgumentKind::ByValue), Some(I32 | U32 | F32)) => 4,
        (Some(ArgumentKind::ByValue), Some(I64 | U64 | F64)) => 8,
        (None | Some(ArgumentKind::ByValue | ArgumentKind::HiddenNone), _) => 1,
        _ if size.is_power_of_two() => size.min(8),
        _ => 1,
    }
}

fn is_printf(text: &str) -> bool {
    let mut parts = text.split(':');
    let mut number = || parts.next()?.parse::<u64>().ok();
    let sizes_follow = number().and(number()).is_some_and(|n| (0..n).all(|_| number().is_some()));
    sizes_follow && parts.next().is_some()
}
