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
    /// The low half of an address in the image.
    Low(u32),
    /// The same for one of several, by their set's index in [`Addresses`].
    LowOfSet(u32),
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
        if let [only] = set[..] {
            return Value::Low(only);
        } else if set.len() > MAX_TARGETS {
            return Value::Unknown;
        }
        Value::LowOfSet(*self.indices.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            self.sets.len() as u32 - 1
        }))
    }

    /// The addresses that a value may be the low half of.
    pub(crate) fn get<'s>(&'s self, value: &'s Value) -> Option<&'s [u32]> {
        match value {
            Value::Low(address) => Some(std::slice::from_ref(address)),
            Value::LowOfSet(index) => Some(&self.sets[*index as usize]),
            _ => None,
        }
    }

    pub(crate) fn add(&mut self, left: Value, right: Value) -> Value {
        match (left, right) {
            (Value::Constant(a), Value::Constant(b)) => Value::Constant(a.wrapping_add(b)),
            (Value::Stack(a), Value::Constant(b)) => Value::Stack(a.wrapping_add(b)),
            (Value::Low(a), Value::Constant(b)) => Value::Low(a.wrapping_add(b)),
            (Value::LowOfSet(set), Value::Constant(b)) => {
                self.value(self.sets[set as usize].iter().map(|a| a.wrapping_add(b)).collect())
            }
            (Value::Constant(_), Value::Stack(_) | Value::Low(_) | Value::LowOfSet(_)) => {
                self.add(right, left)
            }
            _ => Value::Unknown,
        }
    }

    /// What a register holds that may hold either.
    pub(crate) fn either(&mut self, image: &Image, left: Value, right: Value) -> Value {
        match (left, right) {
            _ if left == right => left,
            (Value::Link, Value::Restored) | (Value::Restored, Value::Link) => Value::Restored,
            _ if let (Some(a), Some(b)) = (self.get(&left), self.get(&right)) => {
                let both = [a, b].concat();
                // A pointer that steps through data would take a round of its loop for each step.
                let are_targets =
                    both.iter().all(|&it| image.is_code(it) || image.is_undefined(it));
                if are_targets { self.value(both) } else { Value::Unknown }
            }
            _ => Value::Unknown,
        }
    }
}

/// An SGPR, or one lane of a VGPR, to which compilers spill them. SGPRs come first in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(u32);

impl Place {
    const FIRST_LANE: u32 = 1 << 16;

    pub(crate) const fn scalar(number: u16) -> Self {
        Self(number as u32)
    }

    pub(crate) fn lane(vgpr: u16, lane: u8) -> Self {
        Self(Self::FIRST_LANE + (u32::from(vgpr) << 8 | u32::from(lane)))
    }

    fn vgpr(self) -> Option<u16> {
        Some((self.0.checked_sub(Self::FIRST_LANE)? >> 8) as u16)
    }
}

/// The places whose values are known, in order.
#[derive(Clone, Default)]
pub(crate) struct State(Vec<(Place, Value)>);

impl State {
    #[inline]
    fn find(&self, place: Place) -> Result<usize, usize> {
        self.0.binary_search_by_key(&place, |&(place, _)| place)
    }

    #[inline]
    pub(crate) fn get(&self, place: Place) -> Value {
        if self.0.last().is_none_or(|&(last, _)| last < place) {
            return Value::Unknown;
        }
        self.find(place).map_or(Value::Unknown, |at| self.0[at].1)
    }

    pub(crate) fn set(&mut self, place: Place, value: Value) {
        match (self.find(place), value) {
            (Ok(at), Value::Unknown) => drop(self.0.remove(at)),
            (Ok(at), _) => self.0[at].1 = value,
            (Err(_), Value::Unknown) => {}
            (Err(_), _) if place.vgpr().is_some() && self.0.len() >= MAX_KNOWN => {}
            (Err(at), _) => self.0.insert(at, (place, value)),
        }
    }

    /// The SGPRs that are known.
    pub(crate) fn sgprs(&self) -> impl Iterator<Item = u16> {
        self.0.iter().map_while(|(place, _)| u16::try_from(place.0).ok())
    }

    /// The lowest VGPR of which a lane is known.
    #[inline]
    pub(crate) fn lowest_vgpr(&self) -> Option<u16> {
        self.0.last()?.0.vgpr()?;
        let (Ok(at) | Err(at)) = self.find(Place::lane(0, 0));
        self.0[at].0.vgpr()
    }

    pub(crate) fn forget(&mut self, registers: Registers) {
        let (first, end) = (registers.first, registers.first + registers.count);
        let (first, end) = match registers.file {
            File::Scalar => (Place::scalar(first), Place::scalar(end)),
            File::Vector => (Place::lane(first, 0), Place::lane(end, 0)),
            File::Accumulator => return,
        };
        if self.0.last().is_some_and(|&(last, _)| last >= first) {
            let (Ok(start) | Err(start)) = self.find(first);
            let count = self.0[start..].iter().take_while(|&&(place, _)| place < end).count();
            if count > 0 {
                self.0.drain(start..start + count);
            }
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
