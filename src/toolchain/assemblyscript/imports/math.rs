//! The functions and constants of JavaScript's `Math`, which a guest imports if it uses `JSMath`.
//!
//! Rust's function serves where the two languages agree. The others are written out here.

use std::f64::consts;

use wasmtime::{Linker, Result};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: &[(&str, Unary)] = &[
    ("Math.abs", f64::abs),
    ("Math.acos", f64::acos),
    ("Math.acosh", f64::acosh),
    ("Math.asin", f64::asin),
    ("Math.asinh", f64::asinh),
    ("Math.atan", f64::atan),
    ("Math.atanh", f64::atanh),
    ("Math.cbrt", f64::cbrt),
    ("Math.ceil", f64::ceil),
    ("Math.clz32", clz32),
    ("Math.cos", f64::cos),
    ("Math.cosh", f64::cosh),
    ("Math.exp", f64::exp),
    ("Math.expm1", f64::exp_m1),
    ("Math.floor", f64::floor),
    ("Math.log", f64::ln),
    ("Math.log10", f64::log10),
    ("Math.log1p", f64::ln_1p),
    ("Math.log2", f64::log2),
    ("Math.round", round),
    ("Math.sign", sign),
    ("Math.sin", f64::sin),
    ("Math.sinh", f64::sinh),
    ("Math.sqrt", f64::sqrt),
    ("Math.tan", f64::tan),
    ("Math.tanh", f64::tanh),
    ("Math.trunc", f64::trunc),
];

const BINARY: &[(&str, Binary)] = &[
    ("Math.atan2", f64::atan2),
    ("Math.hypot", f64::hypot),
    ("Math.imul", imul),
    ("Math.max", max),
    ("Math.min", min),
    ("Math.pow", pow),
];

/// Defines all but `Math.random` as imports from `module`.
pub fn add_to_linker<T: 'static>(linker: &mut Linker<T>, module: &str) -> Result<()> {
    for &(name, function) in UNARY {
        linker.func_wrap(module, name, function)?;
    }
    for &(name, function) in BINARY {
        linker.func_wrap(module, name, function)?;
    }
    linker.func_wrap(module, "Math.fround", |x: f64| x as f32)?;
    Ok(())
}

/// The value of a constant that is imported as a global.
pub fn constant(name: &str) -> Option<f64> {
    Some(match name {
        "Math.E" => consts::E,
        "Math.LN2" => consts::LN_2,
        "Math.LN10" => consts::LN_10,
        "Math.LOG2E" => consts::LOG2_E,
        "Math.LOG10E" => consts::LOG10_E,
        "Math.PI" => consts::PI,
        "Math.SQRT1_2" => consts::FRAC_1_SQRT_2,
        "Math.SQRT2" => consts::SQRT_2,
        _ => return None,
    })
}

/// A half goes up, and not away from zero.
fn round(x: f64) -> f64 {
    let below = x.floor();
    let nearest = if x - below >= 0.5 { below + 1.0 } else { below };
    nearest.copysign(x)
}

/// A zero stays as it is.
fn sign(x: f64) -> f64 {
    if x == 0.0 { x } else { x.signum() }
}

/// A NaN wins, and -0 is less than 0.
fn max(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        return f64::NAN;
    }
    std::cmp::max_by(a, b, f64::total_cmp)
}

fn min(a: f64, b: f64) -> f64 {
    -max(-a, -b)
}

/// 1 and -1 have no power for an exponent that is infinite or NaN.
fn pow(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() {
        return f64::NAN;
    }
    base.powf(exponent)
}

fn clz32(x: f64) -> f64 {
    low_bits(x).leading_zeros().into()
}

fn imul(a: f64, b: f64) -> f64 {
    low_bits(a).wrapping_mul(low_bits(b)).cast_signed().into()
}

/// The low 32 bits of a number's whole part. Zero for an infinity or NaN.
fn low_bits(x: f64) -> u32 {
    const MODULUS: f64 = (1u64 << 32) as f64;
    x.trunc().rem_euclid(MODULUS) as u32
}
