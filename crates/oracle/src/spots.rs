//! The few values by which an exported script can tell a right result from a wrong one without any reference.

use faultline_program::HostTensor;
use faultline_record::Spots;

use crate::Expected;
use crate::element::Standing;
use crate::origin::Origin;

const WIDTH: usize = 8;
/// Of a result that is right.
const PLACES: usize = 4;
/// A row that is wrong only as a whole is given whole, up to this width.
const WIDEST_ROW: usize = 2048;

impl Expected {
    /// Around the worst value of `actual` if it `is_wrong`, and else spread through it. `open` marks the values that
    /// another right run may give differently.
    #[doc(hidden)]
    pub fn spots(&self, actual: &HostTensor, is_wrong: bool, open: &[bool]) -> Vec<Spots> {
        let (limits, width, count) = (self.limits(), self.matrix().1.max(1), self.truth.len());
        let largest = *self.dtype.normal_range().end();
        let allowed = |at: usize| match self.origin[at] {
            _ if open.get(at) == Some(&true) => None,
            Origin::Input | Origin::Copied => Some((self.truth[at], 0.0)),
            Origin::Computed if self.is_a_number(at) => {
                let row = limits[at / width];
                Some((self.truth[at], row.absolute + row.relative * self.truth[at].abs()))
            }
            Origin::Computed
                if self.dtype.has_infinity() && self.standing(at, 0.0, largest) == Standing::Wrong =>
            {
                Some((self.dtype.nearest(self.truth[at]), 0.0))
            }
            _ => None,
        };
        let spots = |first: usize, length: usize, together| {
            let value = |at| {
                allowed(at)
                    .map(|(truth, limit)| (self.integers.as_ref().map(|all| all[at]).ok_or(truth), limit))
            };
            let values = (first..count.min(first + length)).map(value).collect();
            Spots {
                dtype: self.dtype,
                shape: self.shape.clone(),
                first,
                values,
                together,
                ..Spots::default()
            }
        };
        let Some(values) = self.values_of(actual).filter(|_| is_wrong) else {
            let firsts = (0..count.max(1)).step_by(count.div_ceil(PLACES).max(WIDTH));
            return firsts.map(|first| spots(first, WIDTH, None)).collect();
        };
        let error = |at: usize| match allowed(at) {
            Some((truth, _)) if !crate::element::same(values[at], truth) => {
                (values[at] - truth).abs().min(f64::MAX)
            }
            _ => 0.0,
        };
        let worst = |count: usize, share: &dyn Fn(usize) -> f64| {
            (0..count)
                .map(|at| (at, share(at)))
                .filter(|(_, share)| *share > 1.0)
                .reduce(|a, b| if b.1 > a.1 { b } else { a })
        };
        if let Some((at, _)) = worst(count, &|at| error(at) / allowed(at).map_or(1.0, |(_, limit)| limit)) {
            return vec![spots(at.saturating_sub(WIDTH / 2), WIDTH, None)];
        }
        let of_row = |row: usize| {
            let squares: f64 =
                (row * width..(row + 1) * width).map(|at| (error(at) / limits[row].row).powi(2)).sum();
            (squares / width as f64).sqrt()
        };
        let row = worst(limits.len(), &of_row).map_or(0, |(row, _)| row);
        vec![spots(row * width, width.min(WIDEST_ROW), limits.get(row).map(|own| own.row))]
    }
}
