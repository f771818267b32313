//! Compressing one state of a report against another, so that only the difference takes room.

use std::io::{self, Read};

use zstd::{bulk::Compressor, stream::read::Decoder, zstd_safe::CParameter};

const LEVEL: i32 = 1;
/// Beyond this size, the usual match finder forgets the start of the base.
const LONG_BASE_BYTES: usize = 32 << 10;

/// An empty `base` gives a state that stands alone.
pub fn pack(state: &[u8], base: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = Compressor::new(LEVEL)?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    if base.len() > LONG_BASE_BYTES {
        let window = (base.len() + state.len()).next_power_of_two().ilog2();
        compressor.set_parameter(CParameter::WindowLog(window))?;
        compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
    }
    compressor.compress_with_prefix(state, base)
}

/// Fails if the checksum shows damage, to `packed` or to `base`.
pub fn unpack(packed: &[u8], base: &[u8]) -> io::Result<Vec<u8>> {
    let mut state = Vec::with_capacity(base.len());
    Decoder::with_ref_prefix(packed, base)?.read_to_end(&mut state)?;
    Ok(state)
}
