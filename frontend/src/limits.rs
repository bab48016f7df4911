//! Past any of these a nest is declined at once. docs/limits.md lists them.

/// Of statements, or of the operators in an expression.
pub const NESTING: usize = 400;
/// The pointers and array dimensions of one type.
pub const DERIVATIONS: usize = 64;
pub const LOOP_DEPTH: usize = 10;
pub const STATEMENTS: usize = 200;
pub const PARAMETERS: usize = 100;
pub const ARRAYS: usize = 200;
/// The operations in one statement, after calls have been inlined.
pub const OPERATIONS: usize = 4000;
/// The length of a function that may be inlined.
pub const INLINED_TOKENS: usize = 2000;
pub const INLINING_DEPTH: usize = 8;
/// The pieces of syntax that modelling one nest may visit, over all its passes.
pub const FUEL: usize = 400_000;
/// The atoms of one index expression.
pub const INDEX_ATOMS: usize = 200;
/// The distinct strides, by array and counter, among which a flat loop is searched for rows. Past it, none is.
pub const COMPARED_STRIDES: usize = 500;
/// The numbers in a struct that is copied, or in an initializer.
pub const COPIED_NUMBERS: usize = 64;
/// The initializer of a constant table, at file scope, that is worth reading.
pub const TABLE_TOKENS: usize = 600;
/// Sibling nests that are joined into one region.
pub const JOINED_NESTS: usize = 6;
/// Enough for the deepest nesting, also in a debug build.
pub const STACK_BYTES: usize = 256 << 20;
