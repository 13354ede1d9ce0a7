//! Writing MessagePack in memory, where that cannot fail.

use rmp::encode::{self, ByteBuf};

#[derive(Default)]
pub(super) struct Packer(pub(super) ByteBuf);

impl Packer {
    pub(super) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.as_mut_vec().extend_from_slice(bytes);
        self
    }

    pub(super) fn string(&mut self, text: &[u8]) -> &mut Self {
        let _ = encode::write_str_len(&mut self.0, text.len() as u32);
        self.raw(text)
    }

    pub(super) fn number(&mut self, value: u32) -> &mut Self {
        let _ = encode::write_uint(&mut self.0, value.into());
        self
    }

    pub(super) fn boolean(&mut self, value: bool) -> &mut Self {
        let _ = encode::write_bool(&mut self.0, value);
        self
    }

    pub(super) fn array(&mut self, count: usize) -> &mut Self {
        let _ = encode::write_array_len(&mut self.0, count as u32);
        self
    }

    pub(super) fn map(&mut self, count: usize) -> &mut Self {
        let _ = encode::write_map_len(&mut self.0, count as u32);
        self
    }
}
