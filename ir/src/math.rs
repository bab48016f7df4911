//! The functions of the C math library that a nest may call.

use serde::{Deserialize, Serialize};

use crate::Type;

macro_rules! math_functions {
    ($($variant:ident $name:literal $arity:literal),* $(,)?) => {
        /// A function whose arguments and result are all `float` or all `double`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum MathFunction { $($variant),* }

        impl MathFunction {
            pub const ALL: &[MathFunction] = &[$(MathFunction::$variant),*];

            /// The name of the `double` version.
            pub fn name(self) -> &'static str {
                match self { $(MathFunction::$variant => $name),* }
            }

            pub fn arity(self) -> usize {
                match self { $(MathFunction::$variant => $arity),* }
            }
        }
    };
}

math_functions! {
    Sqrt "sqrt" 1, Cbrt "cbrt" 1, Exp "exp" 1, Exp2 "exp2" 1, Expm1 "expm1" 1, Log "log" 1, Log2 "log2" 1,
    Log10 "log10" 1, Log1p "log1p" 1, Sin "sin" 1, Cos "cos" 1, Tan "tan" 1, Asin "asin" 1, Acos "acos" 1,
    Atan "atan" 1, Sinh "sinh" 1, Cosh "cosh" 1, Tanh "tanh" 1, Asinh "asinh" 1, Acosh "acosh" 1,
    Atanh "atanh" 1, Erf "erf" 1, Erfc "erfc" 1, Tgamma "tgamma" 1, Floor "floor" 1, Ceil "ceil" 1,
    Trunc "trunc" 1, Round "round" 1, Rint "rint" 1, Nearbyint "nearbyint" 1, Pow "pow" 2, Atan2 "atan2" 2,
    Hypot "hypot" 2, Fmod "fmod" 2, Fmin "fmin" 2, Fmax "fmax" 2, Fdim "fdim" 2, Copysign "copysign" 2,
    Fma "fma" 3,
}

impl MathFunction {
    /// The library's symbol for arguments of type `ty`.
    pub fn symbol(self, ty: Type) -> String {
        format!("{}{}", self.name(), if ty == Type::F32 { "f" } else { "" })
    }

    /// Whether the back ends compute it in vectors, given or not the licence to approximate.
    pub fn runs_in_vectors(self, approximate: bool) -> bool {
        use MathFunction::*;
        matches!(self, Sqrt | Floor | Ceil | Trunc | Fmin | Fmax | Fma)
            || approximate
                && matches!(self, Exp | Expm1 | Log | Log2 | Log10 | Sin | Cos | Sinh | Cosh | Tanh)
    }

    /// Whether it may set `errno` to `EDOM`, and whether to `ERANGE`.
    pub fn errors(self) -> [bool; 2] {
        use MathFunction::*;
        match self {
            Sqrt | Sin | Cos | Tan | Asin | Acos | Acosh | Fmod => [true, false],
            Exp | Exp2 | Expm1 | Sinh | Cosh | Erfc | Hypot | Fdim | Atan2 => [false, true],
            Log | Log2 | Log10 | Log1p | Atanh | Tgamma | Pow => [true, true],
            Cbrt | Atan | Tanh | Asinh | Erf | Fma => [false, false],
            Floor | Ceil | Trunc | Round | Rint | Nearbyint | Fmin | Fmax | Copysign => [false, false],
        }
    }

    pub fn from_symbol(symbol: &str) -> Option<(MathFunction, Type)> {
        MathFunction::ALL.iter().find_map(|&function| match symbol.strip_prefix(function.name())? {
            "" => Some((function, Type::F64)),
            "f" => Some((function, Type::F32)),
            _ => None,
        })
    }
}
