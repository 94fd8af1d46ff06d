//! Vector instructions, chosen when the program runs.

use std::ops::{Add, Mul, Sub};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pulp::Simd;

/// The most lanes that kernels may use. `MIMETRY_LANES=8` holds an AVX-512 machine to AVX2.
pub static MAX_LANES: LazyLock<AtomicUsize> = LazyLock::new(|| {
    std::env::var("MIMETRY_LANES").ok().and_then(|lanes| lanes.parse().ok()).unwrap_or(usize::MAX).into()
});

#[derive(Clone, Copy)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Portable,
}

impl Isa {
    pub fn widest() -> Self {
        Self::dividing(0)
    }

    /// The widest instructions whose vectors divide `width`, so that a kernel needs no remainder loop.
    pub fn dividing(width: usize) -> Self {
        static PRESENT: LazyLock<Vec<Isa>> = LazyLock::new(|| {
            let known: &[Option<Isa>] = &[
                #[cfg(target_arch = "x86_64")]
                pulp::x86::V4::try_new().map(Isa::Avx512),
                #[cfg(target_arch = "x86_64")]
                pulp::x86::V3::try_new().map(Isa::Avx2),
                #[cfg(target_arch = "aarch64")]
                pulp::aarch64::Neon::try_new().map(Isa::Neon),
            ];
            known.iter().flatten().copied().collect()
        });
        let fits =
            |isa: &Isa| width.is_multiple_of(isa.lanes()) && isa.lanes() <= MAX_LANES.load(Ordering::Relaxed);
        PRESENT.iter().copied().find(fits).unwrap_or(Self::Portable)
    }

    pub fn lanes(self) -> usize {
        self.traits().1
    }

    pub fn registers(self) -> usize {
        self.traits().2
    }

    fn traits(self) -> (&'static str, usize, usize) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => ("AVX-512", 16, 32),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => ("AVX2", 8, 16),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => ("NEON", 4, 32),
            Self::Portable => ("portable code", 1, 16),
        }
    }
}

/// The name of the widest instructions that the kernels use on this machine.
pub fn instruction_set() -> &'static str {
    Isa::widest().traits().0
}

/// The `FnOnce` bound matters: without it a closure is called through a shim that is not inlined.
#[inline(always)]
pub fn run<S: Simd, T>(simd: S, body: impl FnOnce() -> T) -> T {
    simd.vectorize(body)
}

/// Compiles `$body` for each instruction set, and runs it with `$isa`.
///
/// Whatever the body calls must be `#[inline(always)]`, and closures must not touch vectors: code
/// that is not inlined is compiled without the instructions, and crawls.
macro_rules! vectorised {
    ($isa:expr, |$simd:ident| $body:expr) => {{
        use $crate::cpu::simd::run;
        match $isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512($simd) => run(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2($simd) => run(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon($simd) => run(
                $simd,
                #[inline(always)]
                || $body,
            ),
            Isa::Portable => {
                let $simd = pulp::Scalar;
                $body
            }
        }
    }};
}
pub(crate) use vectorised;

/// A loop of up to eight turns, written out, so that the arrays it indexes stay in registers.
macro_rules! unrolled {
    (for $index:ident in 0..$end:tt $body:block) => {
        unrolled!($index, $end, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $end:tt, $body:block, $($value:literal)*) => {{
        const { assert!($end <= 8) };
        $(
            if $value < $end {
                // Hides the value from the lint on indices, which does not see the test above.
                let $index: usize = std::convert::identity($value);
                $body
            }
        )*
    }};
}
pub(crate) use unrolled;

/// One vector of floats, with the proof that its instructions exist.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(S, S::f32s);

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn new(simd: S, lanes: S::f32s) -> Self {
        Self(simd, lanes)
    }

    #[inline(always)]
    pub fn lanes(self) -> S::f32s {
        self.1
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f32], at: usize) -> Self {
        Self(simd, bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + S::F32_LANES])))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        values[at..at + S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&[self.1]));
    }

    #[inline(always)]
    pub fn add_to(self, values: &mut [f32], at: usize) {
        (Self::load(self.0, values, at) + self).store(values, at);
    }

    /// `self · factor + addition`
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addition: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, addition.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.1))
    }

    /// Lane by lane, `then` where `self` is above `other`, and elsewhere `otherwise`.
    #[inline(always)]
    pub fn if_above(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(self.0, self.0.select_f32s(self.0.greater_than_f32s(self.1, other.1), then.1, otherwise.1))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);

/// Adds each consecutive row of `rows` to `total`.
pub fn add_rows(total: &mut [f32], rows: &[f32]) {
    vectorised!(Isa::dividing(total.len()), |simd| add_rows_with(simd, total, rows));
}

#[inline(always)]
fn add_rows_with<S: Simd>(simd: S, total: &mut [f32], rows: &[f32]) {
    for at in (0..total.len()).step_by(S::F32_LANES) {
        let mut sum = Vector::splat(simd, 0.0);
        for row in rows.chunks_exact(total.len()) {
            sum = sum + Vector::load(simd, row, at);
        }
        sum.add_to(total, at);
    }
}
