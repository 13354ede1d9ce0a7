//! Merging blocks into one record per function, in the order in which clang writes them.

use std::collections::HashMap;

use super::Function;
use crate::sort::Sort;

/// Collects what a compiler or assembler learns about functions, in any order.
#[derive(Clone, Debug, Default)]
pub struct Builder {
    records: Vec<Merged>,
    by_name: HashMap<String, usize>,
    blocks: usize,
}

#[derive(Clone, Debug)]
struct Merged {
    function: Function,
    /// The first sort of entry that the function has, and the first block with that sort.
    rank: (usize, usize),
}

/// Two blocks give one function different resources.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` is given different counts in two blocks")]
#[non_exhaustive]
pub struct Conflict {
    /// The function.
    pub name: String,
    /// How many blocks had been added before the first of the two.
    pub first_block: usize,
}

impl Builder {
    /// Adds a block. Its edges follow those of earlier blocks for the same function.
    ///
    /// # Errors
    /// If an earlier block gave the function other resources. The block is then left out.
    pub fn add(&mut self, block: Function) -> Result<(), Conflict> {
        let number = self.blocks;
        self.blocks += 1;
        let sorts = [
            block.resources.is_none(),
            block.type_ids.is_empty(),
            block.uses.is_empty(),
            block.calls.is_empty(),
            block.indirect_calls.is_empty(),
            block.other_entries.is_empty(),
        ];
        let Some(sort) = sorts.iter().position(|is_absent| !is_absent) else { return Ok(()) };
        let Some(&index) = self.by_name.get(&block.name) else {
            self.by_name.insert(block.name.clone(), self.records.len());
            self.records.push(Merged { function: block, rank: (sort, number) });
            return Ok(());
        };
        let Merged { function, rank } = &mut self.records[index];
        if function.resources.zip(block.resources).is_some_and(|(old, new)| old != new) {
            return Err(Conflict { name: block.name, first_block: rank.1 });
        }
        *rank = (sort, number).min(*rank);
        function.resources = function.resources.or(block.resources);
        function.uses.extend(block.uses);
        function.calls.extend(block.calls);
        function.indirect_calls.extend(block.indirect_calls);
        function.type_ids.extend(block.type_ids);
        function.other_entries.extend(block.other_entries);
        Ok(())
    }

    /// One record per function that has any entry: those with resources first.
    pub fn finish(mut self) -> Vec<Function> {
        self.records.order_by(|merged| merged.rank);
        self.records.into_iter().map(|merged| merged.function).collect()
    }
}
