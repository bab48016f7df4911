//! Whether a contestant printed the results that the reference printed.

use serde::Serialize;

const RELATIVE_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Agreement {
    Same,
    /// Only where the flags let the last bits differ: numbers are near, and hashes are not compared.
    Close,
    Different,
}

pub struct Reference {
    /// Each line, or nothing for one that changes from run to run, such as the program's own timing.
    lines: Vec<Option<String>>,
    last_bits_may_differ: bool,
}

impl Reference {
    pub fn new(last_bits_may_differ: bool) -> Reference {
        Reference { lines: Vec::new(), last_bits_may_differ }
    }

    /// Takes the output of two runs of one executable.
    pub fn learn(&mut self, first: &str, second: &str) {
        let mut again = second.lines();
        self.lines = first.lines().map(|line| (again.next() == Some(line)).then(|| line.into())).collect();
    }

    pub fn compare(&self, output: &str) -> Agreement {
        if output.lines().count() != self.lines.len() {
            return Agreement::Different;
        }
        let verdicts = self.lines.iter().zip(output.lines()).map(|(wanted, got)| match wanted {
            Some(wanted) if wanted != got => {
                let close = self.last_bits_may_differ && lines_are_close(wanted, got);
                if close { Agreement::Close } else { Agreement::Different }
            }
            _ => Agreement::Same,
        });
        verdicts.max().unwrap_or(Agreement::Same)
    }
}

fn lines_are_close(wanted: &str, got: &str) -> bool {
    let words = |line| str::split(line, |c: char| c.is_whitespace() || ",;:=()[]".contains(c));
    let is_hash = |word: &str| word.len() >= 16 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let close = |(a, b): (&str, &str)| a == b || (is_hash(a) && is_hash(b)) || numbers_are_close(a, b);
    words(wanted).count() == words(got).count() && words(wanted).zip(words(got)).all(close)
}

fn numbers_are_close(wanted: &str, got: &str) -> bool {
    let (Ok(a), Ok(b)) = (wanted.parse::<f64>(), got.parse::<f64>()) else { return false };
    // Rounding for print can turn the least difference into one unit of the last decimal.
    let (digits, exponent) = wanted.split_once(['e', 'E']).unwrap_or((wanted, "0"));
    let Some((_, decimals)) = digits.split_once('.') else { return false };
    let unit = 10f64.powi(exponent.parse().unwrap_or(0i32).saturating_sub(decimals.len() as i32));
    (a - b).abs() <= RELATIVE_TOLERANCE * a.abs() + 1.01 * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(lenient: bool, output: &str) -> Agreement {
        let mut reference = Reference::new(lenient);
        reference.learn("c 00112233445566ff 1.25 7\ntook 3\n", "c 00112233445566ff 1.25 7\ntook 4\n");
        reference.compare(output)
    }

    #[test]
    fn lines_that_change_between_runs_are_not_compared() {
        assert_eq!(verdict(false, "c 00112233445566ff 1.25 7\ntook 9\n"), Agreement::Same);
        assert_eq!(verdict(true, "c 00112233445566ff 1.25 7\n"), Agreement::Different);
    }

    #[test]
    fn last_bits_may_differ_only_under_a_licence() {
        assert_eq!(verdict(true, "c a0112233445566ff 1.26 7\ntook 3\n"), Agreement::Close);
        assert_eq!(verdict(false, "c a0112233445566ff 1.25 7\ntook 3\n"), Agreement::Different);
        assert_eq!(verdict(true, "c 00112233445566ff 1.28 7\ntook 3\n"), Agreement::Different);
        assert_eq!(verdict(true, "c 00112233445566ff 1.25 8\ntook 3\n"), Agreement::Different);
        assert_eq!(verdict(true, "c 00112233445566ff nan 7\ntook 3\n"), Agreement::Different);
    }
}
