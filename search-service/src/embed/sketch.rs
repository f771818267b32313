//! A vector in one bit a dimension: its signs. Comparing sketches finds the few vectors that are
//! worth comparing exactly, and reads an eighth of the memory.

const WORDS: usize = 6;
pub const DIMENSIONS_PER_BLOCK: usize = WORDS * 64;

/// A sketch is as many of these as its dimensions need.
pub type Block = [u64; WORDS];

pub fn sketch(values: &[i8]) -> impl Iterator<Item = Block> {
    values.chunks(DIMENSIONS_PER_BLOCK).map(|values| bits(values, |value| value > 0))
}

fn bits(values: &[i8], is_set: impl Fn(i8) -> bool) -> Block {
    let mut block = Block::default();
    for (word, values) in block.iter_mut().zip(values.chunks(64)) {
        *word = values.iter().rev().fold(0, |word, &value| word << 1 | u64::from(is_set(value)));
    }
    block
}

/// A query keeps two bits of each dimension's size too, which makes the order far more accurate.
pub struct QuerySketch(Vec<QueryBlock>);

struct QueryBlock {
    signs: Block,
    ones: Block,
    twos: Block,
}

impl QuerySketch {
    pub fn new(values: &[i8]) -> Self {
        let mean =
            values.iter().map(|value| f32::from(*value).abs()).sum::<f32>() / values.len() as f32;
        let weight = |value: i8| ((f32::from(value).abs() / mean * 1.4).round() as u8).min(3);
        let block = |values| QueryBlock {
            signs: bits(values, |value| value > 0),
            ones: bits(values, |value| weight(value) & 1 != 0),
            twos: bits(values, |value| weight(value) & 2 != 0),
        };
        Self(values.chunks(DIMENSIONS_PER_BLOCK).map(block).collect())
    }

    /// The weight of the dimensions whose signs differ. Inlined, so that it counts bits with the
    /// instructions that its caller was dispatched for.
    #[inline(always)]
    pub fn distance(&self, sketch: &[Block]) -> u32 {
        let mut distance = 0;
        for (query, block) in self.0.iter().zip(sketch) {
            for (word, bits) in block.iter().enumerate() {
                let differing = query.signs[word] ^ bits;
                distance += (differing & query.ones[word]).count_ones();
                distance += 2 * (differing & query.twos[word]).count_ones();
            }
        }
        distance
    }
}
