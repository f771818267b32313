//! A unit vector in one byte a dimension.

use dossier_proto::{Error, Result};
use simsimd::SpatialSimilarity;

#[derive(Clone, Debug, Default)]
pub struct Vector {
    /// Turns `values` back into a unit vector.
    pub scale: f32,
    pub values: Vec<i8>,
}

/// A borrowed [`Vector`].
#[derive(Clone, Copy)]
pub struct VectorRef<'a> {
    pub scale: f32,
    pub values: &'a [i8],
}

impl Vector {
    /// Keeps the direction of `values`.
    pub fn quantize(values: &[f32]) -> Self {
        let greatest = values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let values: Vec<i8> =
            values.iter().map(|it| (it / greatest * 127.0).round() as i8).collect();
        let length = values.iter().map(|&value| f32::from(value).powi(2)).sum::<f32>().sqrt();
        Self { scale: 1.0 / length.max(1.0), values }
    }

    pub fn view(&self) -> VectorRef<'_> {
        VectorRef { scale: self.scale, values: &self.values }
    }

    pub fn to_floats(&self) -> Vec<f32> {
        self.values.iter().map(|&value| f32::from(value) * self.scale).collect()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let values = self.values.iter().map(|value| value.cast_unsigned());
        self.scale.to_le_bytes().into_iter().chain(values).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (scale, values) =
            bytes.split_first_chunk().ok_or_else(|| Error::failed("A stored vector is damaged"))?;
        let values = values.iter().map(|value| value.cast_signed()).collect();
        Ok(Self { scale: f32::from_le_bytes(*scale), values })
    }
}

impl VectorRef<'_> {
    pub fn cosine(self, other: VectorRef) -> f32 {
        i8::dot(self.values, other.values).unwrap_or(0.0) as f32 * self.scale * other.scale
    }
}
