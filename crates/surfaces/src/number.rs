//! Numbers in binary files.

#[derive(Clone, Copy)]
pub enum Number {
    /// Of so many bytes.
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

impl Number {
    pub fn size(self) -> usize {
        let (Self::Signed(size) | Self::Unsigned(size) | Self::Float(size)) = self;
        size
    }

    /// The one with which `bytes` start. They are at least [`Self::size`] long.
    #[inline]
    pub fn read(self, bytes: &[u8], big_endian: bool) -> f64 {
        let (bytes, join) = (bytes[..self.size()].iter(), |bits: u64, byte: &u8| bits << 8 | u64::from(*byte));
        let bits = if big_endian { bytes.fold(0, join) } else { bytes.rfold(0, join) };
        match self {
            Self::Unsigned(_) => bits as f64,
            Self::Signed(size) => ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as f64,
            Self::Float(4) => f32::from_bits(bits as u32).into(),
            Self::Float(_) => f64::from_bits(bits),
        }
    }
}
