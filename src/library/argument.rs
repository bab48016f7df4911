//! Rust values as the arguments and results of C functions.

use std::marker::PhantomData;
use std::ops::Range;

use nestwise_ir::Type;

/// A number or a borrowed slice of numbers. Make one with `into()` from an integer of up to 64 bits,
/// `f32` or `f64`, or from a reference to a slice, array or `Vec` of them.
#[derive(Debug)]
pub struct Argument<'a> {
    pub(super) ty: Type,
    pub(super) passing: Passing,
    /// A number as a frame holds it, or a slice's address.
    pub(super) word: u64,
    length: usize,
    borrow: PhantomData<&'a mut ()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Passing {
    Number,
    Shared,
    Mutable,
}

impl Argument<'_> {
    /// The addresses of a slice. A number has none.
    pub(super) fn bytes(&self) -> Range<usize> {
        self.word as usize..self.word as usize + self.length * self.ty.bytes() as usize
    }

    pub(super) fn length(&self) -> usize {
        self.length
    }

    fn new(ty: Type, passing: Passing, word: u64, length: usize) -> Self {
        Argument { ty, passing, word, length, borrow: PhantomData }
    }
}

impl Passing {
    pub(super) fn rust_type(self, ty: Type) -> String {
        match self {
            Passing::Number => ty.to_string(),
            Passing::Shared => format!("&[{ty}]"),
            Passing::Mutable => format!("&mut [{ty}]"),
        }
    }
}

macro_rules! numbers {
    ($($variant:ident $rust:ident $to_word:expr, $from_word:expr;)*) => {
        /// What a function returned.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Value {
            $(#[doc = concat!("A C type that is `", stringify!($rust), "`.")] $variant($rust)),*
        }

        impl Value {
            pub(super) fn from_word(ty: Type, word: u64) -> Value {
                match ty { $(Type::$variant => Value::$variant($from_word(word))),* }
            }
        }

        $(
            impl From<$rust> for Argument<'_> {
                fn from(number: $rust) -> Self {
                    Argument::new(Type::$variant, Passing::Number, $to_word(number), 0)
                }
            }

            impl<'a> From<&'a [$rust]> for Argument<'a> {
                fn from(slice: &'a [$rust]) -> Self {
                    let address = slice.as_ptr().expose_provenance();
                    Argument::new(Type::$variant, Passing::Shared, address as u64, slice.len())
                }
            }

            impl<'a> From<&'a mut [$rust]> for Argument<'a> {
                fn from(slice: &'a mut [$rust]) -> Self {
                    let (length, address) = (slice.len(), slice.as_mut_ptr().expose_provenance());
                    Argument::new(Type::$variant, Passing::Mutable, address as u64, length)
                }
            }

            numbers!(@through_slice $rust [const N: usize] [$rust; N]);
            numbers!(@through_slice $rust [] Vec<$rust>);
        )*
    };
    (@through_slice $rust:ident [$($generics:tt)*] $owner:ty) => {
        impl<'a, $($generics)*> From<&'a $owner> for Argument<'a> {
            fn from(owner: &'a $owner) -> Self {
                owner.as_slice().into()
            }
        }

        impl<'a, $($generics)*> From<&'a mut $owner> for Argument<'a> {
            fn from(owner: &'a mut $owner) -> Self {
                owner.as_mut_slice().into()
            }
        }
    };
}

numbers! {
    I8 i8 |n| n as u64, |word| word as i8;
    U8 u8 u64::from, |word| word as u8;
    I16 i16 |n| n as u64, |word| word as i16;
    U16 u16 u64::from, |word| word as u16;
    I32 i32 |n| n as u64, |word| word as i32;
    U32 u32 u64::from, |word| word as u32;
    I64 i64 i64::cast_unsigned, u64::cast_signed;
    U64 u64 u64::from, u64::from;
    F32 f32 |n| u64::from(f32::to_bits(n)), |word| f32::from_bits(word as u32);
    F64 f64 f64::to_bits, f64::from_bits;
}

/// As `size_t`.
impl From<usize> for Argument<'_> {
    fn from(number: usize) -> Self {
        (number as u64).into()
    }
}
