//! Binary floating-point formats, from the widths of their fields.

/// What the largest exponent stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Top {
    /// Infinity and NaN, as in IEEE 754.
    Infinity,
    /// Numbers, but for the last, which is NaN.
    Nan,
    /// Numbers alone. NaN has the bits of minus 0, and every value is half of what it would be.
    Number,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Float {
    exponent: u32,
    mantissa: u32,
    top: Top,
}

/// For a power that an f64 holds as a normal number.
fn two_to(power: i32) -> f64 {
    f64::from_bits(((power + 1023) as u64) << 52)
}

impl Float {
    pub const fn new(exponent: u32, mantissa: u32, top: Top) -> Self {
        Self { exponent, mantissa, top }
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - i32::from(self.top != Top::Number)
    }

    pub fn has_infinity(self) -> bool {
        self.top == Top::Infinity
    }

    pub fn unit_roundoff(self) -> f64 {
        two_to(-1 - self.mantissa as i32)
    }

    /// Of the normal numbers.
    pub fn smallest(self) -> f64 {
        two_to(1 - self.bias())
    }

    pub fn largest(self) -> f64 {
        let (last, step) = ((1 << self.exponent) - 1 - self.bias(), 2.0 * self.unit_roundoff());
        match self.top {
            Top::Infinity => two_to(last - 1) * (2.0 - step),
            Top::Nan => two_to(last) * (2.0 - 2.0 * step),
            Top::Number => two_to(last) * (2.0 - step),
        }
    }

    /// For a format that is narrower than f64.
    pub fn nearest(self, value: f64) -> f64 {
        let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits()).max(self.smallest());
        let step = binade * 2.0 * self.unit_roundoff();
        let rounded = if value.is_finite() { (value / step).round_ties_even() * step } else { value };
        match rounded.abs() > self.largest() {
            false => rounded,
            true if self.has_infinity() => f64::INFINITY.copysign(value),
            true => f64::NAN,
        }
    }

    /// For a format of one byte.
    pub fn decode(self, byte: u8) -> f64 {
        let (exponent, mantissa) = ((byte & 0x7f) >> self.mantissa, byte & ((1 << self.mantissa) - 1));
        let fraction = f64::from(mantissa) * 2.0 * self.unit_roundoff();
        let size = match self.top {
            Top::Infinity if exponent == 0x7f >> self.mantissa => {
                if mantissa == 0 {
                    f64::INFINITY
                } else {
                    f64::NAN
                }
            }
            Top::Nan if byte & 0x7f == 0x7f => f64::NAN,
            Top::Number if byte == 0x80 => f64::NAN,
            _ if exponent == 0 => fraction * self.smallest(),
            _ => (1.0 + fraction) * two_to(i32::from(exponent) - self.bias()),
        };
        if byte < 0x80 { size } else { -size }
    }

    /// The byte of the nearest value.
    pub fn encode(self, value: f64) -> u8 {
        let value = self.nearest(value);
        let holds = |&byte: &u8| self.decode(byte) == value || (value.is_nan() && self.decode(byte).is_nan());
        (0..=u8::MAX).find(holds).expect("a value of the format")
    }
}
