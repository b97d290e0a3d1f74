//! The honest matrix product. Each element is one running f32 sum: the least accurate order that is
//! still honest. A tuned library sums in blocks, and its smaller error would make a plain kernel look wrong.
//!
//! Wider vectors change no bit of it, since every lane is a sum of its own and nothing is fused.

const LANES: usize = 16;
const ROWS: usize = 6;

pub fn matmul(a: &[f32], b: &[f32], inner: usize, columns: usize, out: &mut [f32]) {
    if columns <= 2 {
        for (at, out) in out.iter_mut().enumerate() {
            let column = b[at % columns..].iter().step_by(columns);
            *out = a[at / columns * inner..][..inner].iter().zip(column).fold(0.0, |sum, (x, y)| sum + x * y);
        }
        return;
    }
    crate::vectors::widest(
        #[inline(always)]
        || panels(a, b, inner, columns, out),
    );
}

#[inline(always)]
fn panels(a: &[f32], b: &[f32], inner: usize, columns: usize, out: &mut [f32]) {
    let mut panel = vec![[0.0; LANES]; inner];
    for start in (0..columns).step_by(LANES) {
        let width = LANES.min(columns - start);
        for (packed, row) in panel.iter_mut().zip(b.chunks_exact(columns)) {
            match row[start..].first_chunk() {
                Some(whole) => *packed = *whole,
                None => packed[..width].copy_from_slice(&row[start..]),
            }
        }
        for (a, out) in a.chunks(ROWS * inner).zip(out.chunks_mut(ROWS * columns)) {
            // A last group that is short takes its last row again.
            let rows: [&[f32]; ROWS] =
                std::array::from_fn(|row| &a[(row * inner).min(a.len() - inner)..][..inner]);
            let mut sums = [[0.0; LANES]; ROWS];
            for (at, packed) in panel.iter().enumerate().take(inner) {
                for row in 0..ROWS {
                    let x = rows[row][at];
                    for lane in 0..LANES {
                        sums[row][lane] += x * packed[lane];
                    }
                }
            }
            for (out, sums) in out.chunks_mut(columns).zip(sums) {
                out[start..start + width].copy_from_slice(&sums[..width]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_element_is_a_sum_in_order() {
        let values = |count: usize| {
            (0..count)
                .map(|at| (faultline_program::mix(1, at as u64) % 1000) as f32 / 7.0)
                .collect::<Vec<_>>()
        };
        for (rows, inner, columns) in [(1, 1, 1), (5, 300, 2), (7, 33, 3), (9, 70, 37)] {
            let (a, b, mut out) = (values(rows * inner), values(inner * columns), vec![0.0; rows * columns]);
            super::matmul(&a, &b, inner, columns, &mut out);
            let plain = |at: usize| {
                (0..inner)
                    .fold(0.0, |sum, k| sum + a[at / columns * inner + k] * b[k * columns + at % columns])
            };
            assert_eq!(out, (0..rows * columns).map(plain).collect::<Vec<f32>>());
        }
    }
}
