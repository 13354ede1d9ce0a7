//! An explanation from the linker's record.

use gfxlink_linker::why::{self, VariableKind};

use super::{Demand, Explanation, Frame, Kind, Variable};

fn frame(why::Frame { function, file, own, indirect, address, .. }: why::Frame) -> Frame {
    Frame { function, file, source: None, own, indirect, address }
}

fn frames(chain: Vec<why::Frame>) -> Vec<Frame> {
    chain.into_iter().map(frame).collect()
}

fn demand(why::Demand { amount, chain, next_amount, next_chain, .. }: why::Demand) -> Demand {
    Demand {
        amount,
        chain: frames(chain),
        next_amount,
        next_chain: frames(next_chain),
        ..Demand::default()
    }
}

fn variable(
    why::Variable { name, kind, address, size, align, user, .. }: why::Variable,
) -> Variable {
    let kind = match kind {
        VariableKind::Dynamic => Kind::Dynamic,
        VariableKind::Barrier => Kind::Barrier,
        _ => Kind::Static,
    };
    Variable { name, kind, address, size, align, user: frame(user), members: Vec::new() }
}

pub(super) fn explain(recorded: why::Explanation) -> Explanation {
    Explanation {
        finished: recorded.finished,
        functions: recorded.functions,
        vgprs: demand(recorded.vgprs),
        agprs: demand(recorded.agprs),
        sgprs: demand(recorded.sgprs),
        stack: demand(recorded.stack),
        recursion: frames(recorded.recursion),
        dynamic_frame: frames(recorded.dynamic_frame),
        reserved_lds: recorded.reserved_lds,
        variables: recorded.variables.into_iter().map(variable).collect(),
        ..Explanation::default()
    }
}
