//! The text form, the verifier and the interpreter.
#![allow(unsafe_code)]

use nestwise_ir::{BinaryOp, MathFunction, Nest, Type, arithmetic, interpret};

const EVERY_CONSTRUCT: &str = r#"param p0: i32 "n"
param p1: f32 "a \"b\"\n\u{7f}"
array a0: f32 strided(p0, -4) record(0, 8, 4) live "p->y"
array a1: u8 rows(1) "rows"
array a2: f64 local(0, c0) "t"
array a3: i32 strided(4) "index"
array a4: u8 watched(8) "s->n"
counter c0: step -2 "i"
abnormal_exit
assume any(p0 >= 0, all())
for c0 = -3 to min(p0 - 1, div(2*p0 + 1, 3)) {
  if -p0 + c0 >= 0 {
    a2[] = add.contract.reassociate(const.f64(-1e-7), bits.f64(9221120237041090561)) line 3
  } else {
    when lt(p1, const.f32(inf)): a0[a3[c0], select(c0 >= 0, max(c0, 1), 2)] = pow.ignore_errno(p1, neg(p1)) line 4
  }
  a1[c0, 0] = convert.u8(select(test(c0 - 1 >= 0), index.u64(c0), const.u64(-1))) line 5
}
"#;

#[test]
fn text_survives_a_round_trip() {
    let nest: Nest = EVERY_CONSTRUCT.parse().unwrap();
    assert_eq!(nest.to_string(), EVERY_CONSTRUCT);
    assert_eq!(nest.anonymous().to_string().parse::<Nest>().unwrap().hash(), nest.hash());
}

#[test]
fn broken_text_is_refused_with_its_cause() {
    for (old, new, cause) in [
        ("to min", "until min", "line 11: expected `to`"),
        ("assume any(p0", "assume any(c0", "c0 is used outside its loop"),
        ("a1[c0, 0]", "a1[c0]", "a1 has rank 2"),
        ("a1[c0, 0] = convert.u8", "a3[0] = convert.i32", "the index array a3 is written"),
        ("a1[c0, 0]", "a4[]", "only watched"),
        ("convert.u8", "convert.i8", "is i8 where u8 is needed"),
        ("add.contract", "xor.contract", "cannot be computed in f64"),
        ("1, 3)", "1, 0)", "divisor 0"),
        ("record(0, 8, 4)", "record(0, 8, 6)", "ends after its record"),
        ("-3 to", "9223372036854775807 + 1 to", "fit in 64 bits"),
        ("-3 to", &"min(".repeat(100_000), "less nesting"),
    ] {
        let error = EVERY_CONSTRUCT.replace(old, new).parse::<Nest>().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_sparse_product_runs_on_real_memory() {
    let text = "param p0: i32
        array a0: f64 strided(8) live  array a1: i32 strided(4)  array a2: u8 strided(1)
        array a3: f32 strided(4)  array a4: f64 local(0, c0)
        counter c0: step 1  counter c1: step 1
        for c0 = 0 to p0 - 1 {
          a4[] = const.f64(0.0)
          for c1 = a1[c0] to a1[c0 + 1] - 1 { a4[] = add(a4[], convert.f64(a3[a2[c1]])) }
          when gt(a4[], const.f64(0.0)): a0[c0] = sqrt(a4[]) // an empty row stays
        }";
    let (mut y, starts, columns, x) = ([-1.0f64; 3], [0i32, 2, 2, 3], [2u8, 0, 1], [9.0f32, 4.0, 16.0]);
    let frame =
        [3, y.as_mut_ptr() as u64, starts.as_ptr() as u64, columns.as_ptr() as u64, x.as_ptr() as u64, 0];
    // SAFETY: the arrays hold every element that the nest touches.
    unsafe { interpret(&text.parse().unwrap(), &frame) };
    assert_eq!(y, [5.0, -1.0, 2.0]);
}

#[test]
fn arithmetic_follows_c() {
    let minus = |value: i64| -value as u64;
    assert_eq!(arithmetic::binary(BinaryOp::Rem, Type::I32, minus(7), 2), minus(1));
    assert_eq!(arithmetic::binary(BinaryOp::Shr, Type::I64, minus(8), 1), minus(4));
    assert_eq!(arithmetic::binary(BinaryOp::Div, Type::U64, u64::MAX, 2), u64::MAX / 2);
    assert_eq!(arithmetic::binary(BinaryOp::Sub, Type::U32, 0, 1), u64::from(u32::MAX));
    assert_eq!(arithmetic::binary(BinaryOp::Min, Type::F64, f64::NAN.to_bits(), 0), 0);
    assert_eq!(arithmetic::convert(Type::F64, Type::I8, (-2.9f64).to_bits()), minus(2));
    assert_eq!(arithmetic::convert(Type::U64, Type::F64, u64::MAX), 2f64.powi(64).to_bits());
    let arguments = [2.0f32, 3.0, 1.0].map(|value| value.to_bits().into());
    assert_eq!(arithmetic::call(MathFunction::Fma, Type::F32, &arguments), 7f32.to_bits().into());
}
