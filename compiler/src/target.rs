//! The instruction set that code is generated for.

use nestwise_transforms::VectorUnit;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub architecture: Architecture,
    pub isa: Isa,
    /// Whether parallel loops are handed to the host's threads. If not, they run in order.
    pub threads: bool,
}

impl Target {
    /// For code that runs in this process.
    pub fn native(isa: Isa, threads: bool) -> Target {
        Target { architecture: Architecture::NATIVE, isa, threads }
    }

    pub fn vector_unit(self) -> VectorUnit {
        let registers = if self.isa == Isa::Avx512 { 32 } else { 16 };
        VectorUnit {
            bytes: self.isa.vector_bytes(),
            registers,
            has_mask_registers: self.isa.has_mask_registers(),
            rearranges: self.isa != Isa::Baseline,
        }
    }

    /// Whether every back end has a fused multiply-add for it.
    pub fn has_fma(self) -> bool {
        self.isa != Isa::Baseline
    }

    pub fn has_masked_stores(self) -> bool {
        self.isa != Isa::Baseline
    }

    /// Whether its `fmin` and `fmax` take -0 to be less than 0. Otherwise they give the second of two zeros.
    pub fn orders_zeros(self) -> bool {
        self.architecture == Architecture::Aarch64
    }
}

/// The processor families for which `cc` writes code. Both under Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    /// Where nestwise itself runs.
    pub const NATIVE: Architecture =
        if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Isa {
    /// Vectors of 128 bits on any processor.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, VL, DQ and BW.
    Avx512,
}

impl Isa {
    /// The widest that this processor runs.
    pub fn detect() -> Isa {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx512f") && has!("avx512vl") && has!("avx512dq") && has!("avx512bw") {
                return Isa::Avx512;
            }
            if has!("avx2") && has!("fma") {
                return Isa::Avx2;
            }
        }
        Isa::Baseline
    }

    pub fn vector_bytes(self) -> u32 {
        match self {
            Isa::Baseline => 16,
            Isa::Avx2 => 32,
            Isa::Avx512 => 64,
        }
    }

    /// Whether masks have registers of their own. Otherwise a mask is a vector whose lanes are 0 or -1.
    pub fn has_mask_registers(self) -> bool {
        self == Isa::Avx512
    }
}
