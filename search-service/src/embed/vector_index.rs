//! The embedded vector index: every vector in one array, searched by an exact scan.

use foldhash::HashMap;
use parking_lot::{RwLock, RwLockReadGuard};

use super::{TextKey, Vector, vector::VectorRef};

const NO_ROW: u32 = u32::MAX;

/// The place of a text's vector. A passage gets it before the vector exists, and it never changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot(u32);

impl Slot {
    /// For a piece that is not embedded.
    pub const NONE: Self = Self(u32::MAX);
}

#[derive(Default)]
pub struct VectorIndex(RwLock<Vectors>);

#[derive(Default)]
pub struct Vectors {
    slots: HashMap<TextKey, Slot>,
    /// The row of each slot. Rows are in order of arrival, so a pending slot takes no room.
    rows: Vec<u32>,
    scales: Vec<f32>,
    values: Vec<i8>,
    dimensions: usize,
}

/// A query's cosine with the vectors that were asked for.
pub struct Similarities<'a> {
    vectors: &'a Vectors,
    by_row: Vec<f32>,
}

impl VectorIndex {
    pub fn read(&self) -> RwLockReadGuard<'_, Vectors> {
        self.0.read()
    }

    pub fn reserve(&self, keys: impl Iterator<Item = TextKey>) -> Vec<Slot> {
        let mut vectors = self.0.write();
        keys.map(|key| if key == 0 { Slot::NONE } else { vectors.slot(key) }).collect()
    }

    pub fn insert(&self, new: impl Iterator<Item = (TextKey, Vector)>) {
        let vectors = &mut *self.0.write();
        for (key, vector) in new {
            let Slot(slot) = vectors.slot(key);
            let row = &mut vectors.rows[slot as usize];
            if *row == NO_ROW {
                *row = vectors.scales.len() as u32;
                vectors.dimensions = vector.values.len();
                vectors.scales.push(vector.scale);
                vectors.values.extend(vector.values);
            }
        }
    }

    /// Makes these texts pending again, should they come back.
    pub fn forget(&self, keys: &[TextKey]) {
        let vectors = &mut *self.0.write();
        for Slot(slot) in keys.iter().filter_map(|key| vectors.slots.get(key)) {
            vectors.rows[*slot as usize] = NO_ROW;
        }
    }
}

impl Vectors {
    fn slot(&mut self, key: TextKey) -> Slot {
        *self.slots.entry(key).or_insert_with(|| {
            self.rows.push(NO_ROW);
            Slot(self.rows.len() as u32 - 1)
        })
    }

    fn row(&self, Slot(slot): Slot) -> Option<usize> {
        self.rows.get(slot as usize).filter(|&&row| row != NO_ROW).map(|&row| row as usize)
    }

    fn at(&self, row: usize) -> VectorRef<'_> {
        let values = &self.values[row * self.dimensions..][..self.dimensions];
        VectorRef { scale: self.scales[row], values }
    }

    pub fn get(&self, slot: Slot) -> Option<VectorRef<'_>> {
        self.row(slot).map(|row| self.at(row))
    }

    pub fn is_pending(&self, slot: Slot) -> bool {
        slot != Slot::NONE && self.row(slot).is_none()
    }

    /// The texts that have a vector.
    pub fn keys(&self) -> impl Iterator<Item = (TextKey, Slot)> {
        let embedded = self.slots.iter().filter(|(_, slot)| self.row(**slot).is_some());
        embedded.map(|(key, slot)| (*key, *slot))
    }

    /// Compares in the order of the rows, not of `wanted`, so that memory is read straight through.
    pub fn compare(&self, query: &Vector, wanted: impl Iterator<Item = Slot>) -> Similarities<'_> {
        let mut by_row = vec![0.0; self.scales.len()];
        wanted.filter_map(|slot| self.row(slot)).for_each(|row| by_row[row] = 1.0);
        for (row, similarity) in by_row.iter_mut().enumerate().filter(|(_, it)| **it != 0.0) {
            *similarity = query.view().cosine(self.at(row));
        }
        Similarities { vectors: self, by_row }
    }
}

impl Similarities<'_> {
    pub fn of(&self, slot: Slot) -> Option<f32> {
        self.vectors.row(slot).map(|row| self.by_row[row])
    }
}
