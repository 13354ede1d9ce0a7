//! Random programs, against a search from each kernel that shares nothing with the linker's way.

use std::collections::BTreeSet;

use gfxlink_testkit::Random;
use gfxlink_testkit::linked::Loaded;
use gfxlink_testkit::objects::{Function, Object};

use crate::link;

struct Node {
    vgprs: u32,
    stack: u32,
    callees: Vec<usize>,
    uses: Vec<usize>,
}

fn reach(nodes: &[Node], from: usize) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::from([from]), vec![from]);
    while let Some(node) = pending.pop() {
        pending.extend(nodes[node].callees.iter().filter(|&&callee| seen.insert(callee)));
    }
    seen
}

/// The frames of all that reach each other with this node, and the deepest stack below them.
fn stack(
    nodes: &[Node],
    reaches: &[BTreeSet<usize>],
    known: &mut [Option<u32>],
    from: usize,
) -> u32 {
    known[from].unwrap_or_else(|| {
        let (cycle, below): (Vec<_>, Vec<_>) =
            reaches[from].iter().partition(|&&n| reaches[n].contains(&from));
        let deepest = below.into_iter().map(|node| stack(nodes, reaches, known, node)).max();
        *known[from].insert(
            cycle.iter().map(|&node: &usize| nodes[node].stack).sum::<u32>() + deepest.unwrap_or(0),
        )
    })
}

fn check(seed: u64, kernels: usize, count: usize, variables: usize) {
    let random = &mut Random::new(seed);
    // Size and alignment; size 0 is dynamic.
    let shape =
        |_| (if random.percent(10) { 0 } else { random.within(1..120) }, 1 << random.below(6));
    let shapes: Vec<(u32, u32)> = (0..variables).map(shape).collect();
    let node = |at: usize| {
        let first = if random.percent(8) { kernels } else { kernels.max(at + 1).min(count - 1) };
        Node {
            vgprs: random.within(4..200),
            stack: random.within(0..64),
            callees: (0..random.below(3)).map(|_| first + random.below(count - first)).collect(),
            uses: (0..random.below(2 + 4 * variables / count))
                .map(|_| random.below(variables))
                .collect(),
        }
    };
    let nodes: Vec<_> = (0..count).map(node).collect();
    let reserved: Vec<_> =
        (0..kernels).map(|_| if random.percent(25) { random.within(1..99) } else { 0 }).collect();
    let declare = |object: Object, (at, &(size, align)): (usize, &(u32, u32))| {
        object.lds(&format!("v{at}"), size.into(), align.into())
    };
    let mut objects =
        vec![shapes.iter().enumerate().fold(Object::new("gfx90a"), declare); 1 + random.below(12)];
    for (at, node) in nodes.iter().enumerate() {
        let name = format!("f{at}");
        let function = reserved
            .get(at)
            .map_or(Function::new(&name), |&n| Function::kernel(&name).reserved_lds(n));
        let function =
            node.uses.iter().fold(function, |f, variable| f.uses(&format!("v{variable}")));
        let function =
            node.callees.iter().fold(function, |f, callee| f.calls(&format!("f{callee}")));
        let file = random.below(objects.len());
        objects[file] = objects[file].clone().with(function.vgprs(node.vgprs).stack(node.stack));
    }

    let linked = link(&objects);
    let loaded = Loaded::new(&linked.bytes);
    let starts: Vec<_> = (0..count).map(|node| loaded.address(&format!("f{node}"))).collect();
    let reaches: Vec<_> = (0..count).map(|node| reach(&nodes, node)).collect();
    for (kernel, reached) in reaches[..kernels].iter().enumerate() {
        let name = format!("f{kernel}");
        let recurses =
            reached.iter().any(|&n| nodes[n].callees.iter().any(|&c| reaches[c].contains(&n)));
        let expected = (
            reached.iter().map(|&node| nodes[node].vgprs).max(),
            stack(&nodes, &reaches, &mut vec![None; count], kernel),
            recurses,
        );
        let (scratch, flag) =
            (loaded.descriptor(&name, 4, 0..32), loaded.descriptor(&name, 56, 11..12));
        assert_eq!(
            (Some(loaded.figure(&name, ".vgpr_count")), scratch, flag == 1),
            expected,
            "seed {seed}"
        );

        // Each address as the code has it.
        let size = loaded.descriptor(&name, 0, 0..32);
        let mut extents = BTreeSet::from([(0, reserved[kernel], usize::MAX)]);
        let mut has_dynamic = false;
        for &node in reached {
            for (at, &variable) in (0..).zip(&nodes[node].uses) {
                let (address, (bytes, align)) =
                    (loaded.word(starts[node] + 8 * at + 4), shapes[variable]);
                assert!(
                    address.is_multiple_of(align) && (bytes > 0 || address == size),
                    "seed {seed}"
                );
                has_dynamic |= bytes == 0;
                extents.extend((bytes > 0).then_some((address, address + bytes, variable)));
            }
        }
        let extents: Vec<_> = extents.into_iter().collect();
        let distinct: BTreeSet<_> = extents.iter().map(|extent| extent.2).collect();
        assert_eq!(distinct.len(), extents.len(), "seed {seed}: a variable has two addresses");
        assert!(extents.windows(2).all(|pair| pair[0].1 <= pair[1].0), "seed {seed}: {extents:?}");
        let end = extents[extents.len() - 1].1;
        assert!(size == end || has_dynamic && size > end, "seed {seed}: {size} for {extents:?}");
    }
}

#[test]
fn small_programs() {
    (0..150).for_each(|seed| check(seed, 1 + seed as usize % 4, 14, 5));
}

#[test]
fn programs_with_hundreds_of_variables() {
    (0..12).for_each(|seed| check(seed, 40, 90, 100 + 60 * seed as usize));
}
