//! Memory that is used again. Fresh pages from the system cost more than most kernels do.

use std::collections::BTreeMap;
use std::mem::{self, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use burn::backend::flex::{FlexTensor, Layout};
use burn::tensor::{DType, Shape};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

/// A cache line, so that no vector straddles two.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LINE]);

pub const LINE: usize = 16;
/// The allocator serves smaller buffers faster than a shared pool can.
const LEAST_POOLED_LINES: usize = 512;
const MOST_IDLE_LINES: usize = (2 << 30) / size_of::<Line>();

struct Pool {
    by_length: BTreeMap<usize, Vec<Vec<Line>>>,
    idle_lines: usize,
}

const EMPTY: Pool = Pool { by_length: BTreeMap::new(), idle_lines: 0 };

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(EMPTY);
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the memory that kernels keep for reuse back to the system.
pub fn release_buffers() {
    *pool() = EMPTY;
}

pub struct Buffer {
    lines: Vec<Line>,
    length: usize,
}

impl Buffer {
    /// Holds whatever its last user left, so every value must be written before it is read.
    pub fn dirty(length: usize) -> Self {
        let mut count = length.div_ceil(LINE);
        let mut reused = None;
        if count >= LEAST_POOLED_LINES {
            // Eight sizes to each doubling let nearly equal requests share buffers.
            count = count.next_multiple_of(count.next_power_of_two() / 16);
            let mut pool = pool();
            reused = pool.by_length.get_mut(&count).and_then(Vec::pop);
            pool.idle_lines -= reused.as_ref().map_or(0, Vec::len);
        }
        let mut buffer = Self { lines: reused.unwrap_or_else(|| vec![Line([0.0; LINE]); count]), length };
        if cfg!(test) {
            buffer.fill(f32::NAN);
        }
        buffer
    }

    pub fn zeroed(length: usize) -> Self {
        let mut buffer = Self::dirty(length);
        buffer.fill(0.0);
        buffer
    }

    /// The buffer returns to the pool when Burn drops the tensor.
    pub fn into_tensor(self, shape: Shape) -> FlexTensor {
        assert_eq!(shape.num_elements(), self.length);
        let length = self.length * size_of::<f32>();
        // SAFETY: all of `lines` is initialised, and it is at least `length` bytes long.
        let bytes = unsafe { Bytes::from_controller(Box::new(self), length) };
        FlexTensor::new(bytes, Layout::contiguous(shape), DType::F32)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let count = self.lines.len();
        if count >= LEAST_POOLED_LINES {
            let mut pool = pool();
            if pool.idle_lines + count <= MOST_IDLE_LINES {
                pool.idle_lines += count;
                pool.by_length.entry(count).or_default().push(mem::take(&mut self.lines));
            }
        }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.length]
    }
}

impl AllocationController for Buffer {
    /// Burn gives its copies this alignment, and refuses one as large as ours.
    fn alloc_align(&self) -> usize {
        align_of::<f32>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: the slice covers exactly `lines`, which is borrowed for as long.
        Ok(unsafe { std::slice::from_raw_parts(self.lines.as_ptr().cast(), size_of_val(&self.lines[..])) })
    }

    unsafe fn memory_mut(&mut self, _: AccessPolicy) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        let length = size_of_val(&self.lines[..]);
        // SAFETY: as in `memory`. The caller writes only initialised bytes, and any bytes make floats.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), length) })
    }
}
