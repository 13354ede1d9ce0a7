//! What registers are known to hold, as far as calls and stack frames depend on it.

use foldhash::HashMap;

use crate::image::Image;
use crate::registers::{File, Registers};

/// Assembly picks one of a few subroutines and calls it later; more targets than this are a pointer.
const MAX_TARGETS: usize = 64;
/// Values in further lanes are forgotten, so that an instruction takes constant time.
const MAX_KNOWN: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Unknown,
    Constant(u32),
    /// The low half of one of a set of addresses in the image, by its index in [`Addresses`].
    Low(u32),
    /// The high half of any address in the image.
    High,
    /// Either half of the return address.
    Link,
    /// The stack pointer at the function's start, plus this much.
    Stack(u32),
    /// The last word of the description of the scratch buffer.
    ScratchBuffer,
    /// Something that was kept in a lane which is not followed.
    Restored,
}

/// Sets of addresses, each stored once.
#[derive(Default)]
pub(crate) struct Addresses {
    sets: Vec<Vec<u32>>,
    indices: HashMap<Vec<u32>, u32>,
}

impl Addresses {
    pub(crate) fn value(&mut self, mut set: Vec<u32>) -> Value {
        set.sort_unstable();
        set.dedup();
        if set.len() > MAX_TARGETS {
            return Value::Unknown;
        }
        Value::Low(*self.indices.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            self.sets.len() as u32 - 1
        }))
    }

    pub(crate) fn get(&self, index: u32) -> &[u32] {
        &self.sets[index as usize]
    }

    pub(crate) fn add(&mut self, left: Value, right: Value) -> Value {
        match (left, right) {
            (Value::Constant(a), Value::Constant(b)) => Value::Constant(a.wrapping_add(b)),
            (Value::Stack(a), Value::Constant(b)) => Value::Stack(a.wrapping_add(b)),
            (Value::Low(set), Value::Constant(b)) => {
                self.value(self.get(set).iter().map(|a| a.wrapping_add(b)).collect())
            }
            (Value::Constant(_), Value::Stack(_) | Value::Low(_)) => self.add(right, left),
            _ => Value::Unknown,
        }
    }

    /// What a register holds that may hold either.
    pub(crate) fn either(&mut self, image: &Image, left: Value, right: Value) -> Value {
        match (left, right) {
            _ if left == right => left,
            (Value::Link, Value::Restored) | (Value::Restored, Value::Link) => Value::Restored,
            (Value::Low(a), Value::Low(b)) => {
                let both = [self.get(a), self.get(b)].concat();
                // A pointer that steps through data would take a round of its loop for each step.
                let are_targets =
                    both.iter().all(|&it| image.is_code(it) || image.is_undefined(it));
                if are_targets { self.value(both) } else { Value::Unknown }
            }
            _ => Value::Unknown,
        }
    }
}

/// An SGPR, or one lane of a VGPR, to which compilers spill them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Scalar(u16),
    Lane(u16, u8),
}

/// The places whose values are known, in order.
#[derive(Clone, Default)]
pub(crate) struct State(Vec<(Place, Value)>);

impl State {
    fn find(&self, place: Place) -> Result<usize, usize> {
        self.0.binary_search_by_key(&place, |&(place, _)| place)
    }

    pub(crate) fn get(&self, place: Place) -> Value {
        self.find(place).map_or(Value::Unknown, |at| self.0[at].1)
    }

    pub(crate) fn set(&mut self, place: Place, value: Value) {
        match (self.find(place), value) {
            (Ok(at), Value::Unknown) => drop(self.0.remove(at)),
            (Ok(at), _) => self.0[at].1 = value,
            (Err(_), Value::Unknown) => {}
            (Err(_), _) if matches!(place, Place::Lane(..)) && self.0.len() >= MAX_KNOWN => {}
            (Err(at), _) => self.0.insert(at, (place, value)),
        }
    }

    /// The lowest VGPR of which a lane is known.
    pub(crate) fn lowest_vgpr(&self) -> Option<u16> {
        let (Ok(at) | Err(at)) = self.find(Place::Lane(0, 0));
        if let Place::Lane(vgpr, _) = self.0.get(at)?.0 { Some(vgpr) } else { None }
    }

    pub(crate) fn forget(&mut self, registers: Registers) {
        let (first, end) = (registers.first, registers.first + registers.count);
        let (first, end) = match registers.file {
            File::Scalar => (Place::Scalar(first), Place::Scalar(end)),
            File::Vector => (Place::Lane(first, 0), Place::Lane(end, 0)),
            File::Accumulator => return,
        };
        if self.0.last().is_some_and(|&(last, _)| last >= first) {
            let (Ok(start) | Err(start)) = self.find(first);
            let count = self.0[start..].iter().take_while(|&&(place, _)| place < end).count();
            self.0.drain(start..start + count);
        }
    }

    /// Keeps what also holds in `other`. Returns whether anything changed.
    pub(crate) fn meet(
        &mut self,
        other: &Self,
        mut either: impl FnMut(Value, Value) -> Value,
    ) -> bool {
        let mut changed = false;
        self.0.retain_mut(|(place, value)| {
            let merged = either(*value, other.get(*place));
            changed |= std::mem::replace(value, merged) != merged;
            merged != Value::Unknown
        });
        changed
    }
}
